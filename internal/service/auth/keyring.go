package auth

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"
	"k8s.io/utils/clock"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/state/datadir"
)

// A name is one word of a signature's header, and stands for a person in reports.
var keyName = regexp.MustCompile(`^[a-z0-9][a-z0-9._@-]{0,62}$`)

// Keyring has the keys that may sign calls. That of the file admin.key is always among them, so no call can lock all
// admins out.
type Keyring struct {
	state    state.State
	clock    clock.WithDelayedExecution
	admin    *account
	accounts map[string]*account
	// tokenKey signs tokens, and signIns has the codes that have not been used, oldest first.
	tokenKey []byte
	signIns  []signIn
	mu       sync.RWMutex
}

// LoadKeyring reads the stored keys and the admin's, which it makes on the first start.
func LoadKeyring(ctx context.Context, st state.State, dir datadir.Dir, tokenKey []byte, clock clock.WithDelayedExecution) (*Keyring, error) {
	admin, err := loadAdmin(dir, clock)
	if err != nil {
		return nil, err
	}

	stored, err := safe.StateListAll[*resources.AccessKey](ctx, st)
	if err != nil {
		return nil, err
	}

	k := &Keyring{state: st, clock: clock, admin: admin, tokenKey: tokenKey, accounts: map[string]*account{}}

	for res := range stored.All() {
		spec := res.TypedSpec().Value

		public, err := parsePublic(spec.PublicKey)
		if err != nil {
			return nil, fmt.Errorf("the stored key %q: %w", spec.Key.Name, err)
		}

		k.accounts[spec.Key.Name] = newAccount(spec.Key, public, clock)
	}

	k.accounts[admin.Name] = admin

	return k, nil
}

func (k *Keyring) find(name string) *account {
	k.mu.RLock()
	defer k.mu.RUnlock()

	return k.accounts[name]
}

// List describes the keys, by name.
func (k *Keyring) List() []*pb.Key {
	k.mu.RLock()
	defer k.mu.RUnlock()

	var keys []*pb.Key

	for _, a := range k.accounts {
		keys = append(keys, a.Key)
	}

	slices.SortFunc(keys, func(a, b *pb.Key) int { return cmp.Compare(a.Name, b.Name) })

	return keys
}

// Add stores a key, and admits it from now on.
func (k *Keyring) Add(ctx context.Context, request *pb.CreateKeyRequest) (*pb.Key, error) {
	public, err := parsePublic(request.PublicKey)

	switch {
	case !keyName.MatchString(request.Name):
		return nil, status.Error(codes.InvalidArgument, "a key's name has up to 63 lower-case letters, digits and . _ @ -, and starts with a letter or digit")
	case request.Role < pb.Role_ROLE_READER || request.Role > pb.Role_ROLE_ADMIN:
		return nil, status.Error(codes.InvalidArgument, "a key's role must be reader, operator or admin")
	case request.Ttl != nil && request.Ttl.AsDuration() <= 0:
		return nil, status.Error(codes.InvalidArgument, "a key's ttl must be above zero; leave it out for a key that never expires")
	case err != nil:
		return nil, status.Errorf(codes.InvalidArgument, "public_key: %v", err)
	}

	now := k.clock.Now()
	key := &pb.Key{Name: request.Name, Role: request.Role, Fingerprint: public.Fingerprint(), CreatedBy: Caller(ctx), Created: timestamppb.New(now)}

	if request.Ttl != nil {
		key.Expires = timestamppb.New(now.Add(request.Ttl.AsDuration()))
	}

	res := resources.NewAccessKey(key.Name)
	spec := res.TypedSpec().Value
	spec.Key = key

	// Written anew, so that nothing that came before or after the key is stored.
	if spec.PublicKey, err = public.ArmorPublic(); err != nil {
		return nil, err
	}

	k.mu.Lock()
	defer k.mu.Unlock()

	if k.accounts[key.Name] != nil {
		return nil, status.Errorf(codes.AlreadyExists, "the key %q exists; choose another name, or revoke it first", key.Name)
	}

	if err = k.state.Create(ctx, res); err != nil {
		return nil, fmt.Errorf("storing the key %q: %w", key.Name, err)
	}

	k.accounts[key.Name] = newAccount(key, public, k.clock)

	return key, nil
}

// Revoke removes a key, and ends its open calls.
func (k *Keyring) Revoke(ctx context.Context, name string) error {
	k.mu.Lock()
	defer k.mu.Unlock()

	switch k.accounts[name] {
	case nil:
		return status.Errorf(codes.NotFound, "key %q not found; see `cleanslate key list`", name)
	case k.admin:
		return status.Errorf(codes.FailedPrecondition,
			"the key %q is the server's own, and keeps admins from being locked out; to replace it, remove %s from the server's folder and restart", name, datadir.AdminKey)
	}

	if err := k.state.Destroy(ctx, resources.NewAccessKey(name).Metadata()); err != nil {
		return fmt.Errorf("removing the key %q: %w", name, err)
	}

	k.accounts[name].revoke()
	delete(k.accounts, name)

	return nil
}
