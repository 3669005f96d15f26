// Package auth keeps the keys, checks the signature or token of every call, and holds each caller to its role.
package auth

import (
	"context"
	"strings"

	"cleanslate.dev/cleanslate/api/pb"
)

type callerKey struct{}

func signerOf(ctx context.Context) *account {
	signer, _ := ctx.Value(callerKey{}).(*account)

	return signer
}

// OnBehalfOf returns a context in which a controller's writes count as those of whoever caused them. It has no role.
func OnBehalfOf(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, callerKey{}, &account{Key: &pb.Key{Name: name}})
}

// CallerKey describes the key that signed the call which a context belongs to. Outside a call it is nil.
func CallerKey(ctx context.Context) *pb.Key {
	if signer := signerOf(ctx); signer != nil {
		return signer.Key
	}

	return nil
}

// Caller names the service account that signed the call which a context belongs to.
func Caller(ctx context.Context) string { return CallerKey(ctx).GetName() }

// RoleName spells a role as the command line does.
func RoleName(role pb.Role) string {
	return strings.ToLower(strings.TrimPrefix(role.String(), "ROLE_"))
}
