package auth

import (
	"errors"
	"fmt"
	"io/fs"
	"k8s.io/utils/clock"
	"os"

	"github.com/siderolabs/go-api-signature/pkg/pgp"
	"github.com/siderolabs/go-api-signature/pkg/serviceaccount"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/state/datadir"
)

const adminName = "admin"

// NewKey returns a service-account key that never expires, in the form that clients take.
func NewKey(name string) (string, error) {
	key, err := pgp.GenerateKey(name, "", name+"@serviceaccount.cleanslate.dev", 0)
	if err != nil {
		return "", err
	}

	return serviceaccount.Encode(name, key)
}

// EnsureAdmin makes the admin's key on the first start.
func EnsureAdmin(dir datadir.Dir) error {
	if _, err := os.Stat(dir.Path(datadir.AdminKey)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}

	key, err := NewKey(adminName)
	if err == nil {
		err = dir.Write(datadir.AdminKey, key)
	}

	if err != nil {
		return fmt.Errorf("making the admin key: %w", err)
	}

	return nil
}

func loadAdmin(dir datadir.Dir, clock clock.WithDelayedExecution) (*account, error) {
	if err := EnsureAdmin(dir); err != nil {
		return nil, err
	}

	key, err := dir.Read(datadir.AdminKey)
	if err != nil {
		return nil, err
	}

	decoded, err := serviceaccount.Decode(key)
	if err != nil {
		return nil, fmt.Errorf("%s is not a key; remove it, and the next start makes a new one", dir.Path(datadir.AdminKey))
	}

	return newAccount(&pb.Key{Name: decoded.Name, Role: pb.Role_ROLE_ADMIN, Fingerprint: decoded.Key.Fingerprint()}, decoded.Key, clock), nil
}
