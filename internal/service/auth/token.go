package auth

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"slices"
	"strings"
	"time"

	"github.com/siderolabs/gen/xslices"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/limit"
)

const (
	usualTokenLifetime   = time.Hour
	longestTokenLifetime = 30 * 24 * time.Hour
	signInLifetime       = 5 * time.Minute

	// The prefix lets secret scanners know a token. After it come a pb.Key and its HMAC.
	tokenPrefix = "cst_"
	remedyToken = "get a new one with `cleanslate token`, or a new link with `cleanslate ui`"
)

// NewToken returns a token of the caller's. The server keeps no list of them: each counts for as long as its key does.
func (k *Keyring) NewToken(ctx context.Context, request *pb.CreateTokenRequest) (*pb.Token, error) {
	caller, ttl := CallerKey(ctx), usualTokenLifetime
	if request.GetTtl() != nil {
		ttl = request.Ttl.AsDuration()
	}

	claim := &pb.Key{Name: caller.Name, Fingerprint: caller.Fingerprint, Role: cmp.Or(request.GetRole(), caller.Role), Expires: timestamppb.New(k.clock.Now().Add(ttl))}

	switch {
	case ttl <= 0 || ttl > longestTokenLifetime:
		return nil, status.Errorf(codes.InvalidArgument, "a token's ttl must be above zero and at most %.0fh", longestTokenLifetime.Hours())
	case claim.Role < reader || claim.Role > admin:
		return nil, status.Error(codes.InvalidArgument, "a token's role must be reader, operator or admin")
	case claim.Role > caller.Role:
		return nil, denied(caller, "such a token", claim.Role)
	case caller.Expires != nil && caller.Expires.AsTime().Before(claim.Expires.AsTime()):
		claim.Expires = caller.Expires
	}

	encoded, err := proto.Marshal(claim)
	secret := tokenPrefix + base64.RawURLEncoding.EncodeToString(append(encoded, k.mac(encoded)...))

	return &pb.Token{Secret: secret, Name: claim.Name, Role: claim.Role, Expires: claim.Expires}, err
}

func (k *Keyring) mac(claim []byte) []byte {
	hash := hmac.New(sha256.New, k.tokenKey)
	hash.Write(claim)

	return hash.Sum(nil)
}

func (k *Keyring) verifyToken(header string) (*account, error) {
	words := strings.Fields(header)
	if len(words) != 2 || !strings.EqualFold(words[0], "bearer") {
		return nil, status.Error(codes.Unauthenticated, `the header must be "Authorization: Bearer TOKEN", with what "cleanslate token" prints`)
	}

	data, err := base64.RawURLEncoding.Strict().DecodeString(strings.TrimPrefix(words[1], tokenPrefix))
	claim, end := &pb.Key{}, max(len(data)-sha256.Size, 0)

	if err != nil || !hmac.Equal(data[end:], k.mac(data[:end])) || proto.Unmarshal(data[:end], claim) != nil {
		return nil, status.Error(codes.Unauthenticated, "the token is not one of this server's; "+remedyToken)
	}

	issuer := k.find(claim.Name)
	if issuer == nil || issuer.Fingerprint != claim.Fingerprint {
		return nil, status.Errorf(codes.Unauthenticated, "the token's key, %q, was revoked; ask an admin for a new one", claim.Name)
	}

	claim.Role = min(claim.Role, issuer.Role)
	bearer := &account{Key: claim, clock: k.clock, valid: issuer.valid, watches: issuer.watches, issuer: issuer}

	if err := issuer.ended(); err != nil {
		return nil, err
	}

	return bearer, bearer.ended()
}

// signIn is a code that has not been used. It is not stored, so a restart cannot make a used one good again.
type signIn struct {
	token *pb.Token
	made  time.Time
	code  string
}

func (k *Keyring) expired(s signIn) bool { return k.clock.Since(s.made) > signInLifetime }

// NewSignIn returns a code that is good for one token of the caller's.
func (k *Keyring) NewSignIn(ctx context.Context, request *pb.CreateTokenRequest) (string, error) {
	token, err := k.NewToken(ctx, request)
	if err != nil {
		return "", err
	}

	k.mu.Lock()
	defer k.mu.Unlock()

	k.signIns = slices.DeleteFunc(k.signIns, k.expired)

	if len(xslices.Filter(k.signIns, func(s signIn) bool { return s.token.Name == token.Name })) >= limit.SignIns {
		return "", status.Errorf(codes.ResourceExhausted, "the key %q has %d unused sign-in links; use one, or wait %s", token.Name, limit.SignIns, signInLifetime)
	}

	code := rand.Text()
	k.signIns = append(k.signIns, signIn{token: token, made: k.clock.Now(), code: code})

	return code, nil
}

// SignIn uses a code up.
func (k *Keyring) SignIn(code string) (*pb.Token, error) {
	k.mu.Lock()
	defer k.mu.Unlock()

	i := slices.IndexFunc(k.signIns, func(s signIn) bool { return subtle.ConstantTimeCompare([]byte(s.code), []byte(code)) == 1 })
	if i < 0 || k.expired(k.signIns[i]) {
		return nil, status.Error(codes.Unauthenticated, "this sign-in link has been used, or is too old; get a new one with `cleanslate ui`")
	}

	token := k.signIns[i].token
	k.signIns = slices.Delete(k.signIns, i, i+1)

	return token, nil
}
