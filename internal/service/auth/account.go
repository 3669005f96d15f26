package auth

import (
	"context"
	"errors"
	"k8s.io/utils/clock"
	"sync/atomic"
	"time"

	pgpcrypto "github.com/ProtonMail/gopenpgp/v2/crypto"
	"github.com/siderolabs/go-api-signature/pkg/pgp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"cleanslate.dev/cleanslate/api/pb"
)

const maxPublicKey = 16 << 10

// account is a key that the server knows, or a token of one.
type account struct {
	*pb.Key

	public *pgp.Key
	clock  clock.WithDelayedExecution
	// valid ends when the key is revoked or expires, with the refusal as its cause.
	valid   context.Context
	end     context.CancelCauseFunc
	watches *atomic.Int32
	// issuer is set for a token, which ends with that key, shares its watches, and has a role and an expiry of its own.
	issuer *account
}

func newAccount(key *pb.Key, public *pgp.Key, clock clock.WithDelayedExecution) *account {
	a := &account{Key: key, public: public, clock: clock, watches: new(atomic.Int32)}
	a.valid, a.end = context.WithCancelCause(context.Background())

	if key.Expires != nil {
		timer := clock.AfterFunc(-clock.Since(key.Expires.AsTime()), a.expire)
		context.AfterFunc(a.valid, func() { timer.Stop() })
	}

	return a
}

func (a *account) expire() {
	a.end(status.Errorf(codes.Unauthenticated, "the key %q expired at %s; ask an admin for a new one", a.Name, a.Expires.AsTime().Format(time.RFC3339)))
}

func (a *account) revoke() {
	a.end(status.Errorf(codes.Unauthenticated, "the key %q was revoked; ask an admin for a new one", a.Name))
}

// ended says why the key no longer counts, or nothing.
func (a *account) ended() error {
	// A timer stands still while the host sleeps.
	switch expired := a.Expires != nil && !a.clock.Now().Before(a.Expires.AsTime()); {
	case expired && a.issuer != nil:
		return status.Errorf(codes.Unauthenticated, "the token expired at %s; %s", a.Expires.AsTime().Format(time.RFC3339), remedyToken)
	case expired:
		a.expire()
	}

	return context.Cause(a.valid)
}

// enter returns the context of a call, which ends when the key does.
func (a *account) enter(ctx context.Context) (_ context.Context, leave func()) {
	ctx, cancel := context.WithCancel(context.WithValue(ctx, callerKey{}, a))
	stop := context.AfterFunc(a.valid, cancel)

	if a.issuer != nil {
		timer := a.clock.AfterFunc(-a.clock.Since(a.Expires.AsTime()), cancel)
		context.AfterFunc(ctx, func() { timer.Stop() })
	}

	return ctx, func() {
		stop()
		cancel()
	}
}

func parsePublic(armored string) (*pgp.Key, error) {
	if len(armored) <= maxPublicKey {
		if key, err := pgpcrypto.NewKeyFromArmored(armored); err == nil && !key.IsPrivate() && key.GetEntity().PrimaryIdentity() != nil {
			return pgp.NewKey(key)
		}
	}

	return nil, errors.New("it is not the armored public half of a PGP key")
}
