// Package record signs wipe records, and checks exported ones.
package record

import (
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"cleanslate.dev/cleanslate/internal/state/datadir"
)

// Signer is the server's key for records.
type Signer struct {
	key ed25519.PrivateKey
	// PublicPEM is what verifies its records.
	PublicPEM string
}

// LoadSigner reads the key, which it makes on the first start, and leaves the public half beside it.
func LoadSigner(dir datadir.Dir) (*Signer, error) {
	text, err := dir.Read(datadir.RecordKey)
	if errors.Is(err, fs.ErrNotExist) {
		if text, err = newKey(); err == nil {
			err = dir.Write(datadir.RecordKey, text)
		}
	}

	if err != nil {
		return nil, err
	}

	parsed, err := x509.ParsePKCS8PrivateKey(decodePEM([]byte(text)))

	key, ok := parsed.(ed25519.PrivateKey)
	if err != nil || !ok {
		return nil, fmt.Errorf("%s is not an Ed25519 key; restore it, or keep a copy of %s and remove it", dir.Path(datadir.RecordKey), datadir.RecordPublicKey)
	}

	public, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return nil, err
	}

	s := &Signer{key: key, PublicPEM: encodePEM("PUBLIC KEY", public)}

	return s, dir.Write(datadir.RecordPublicKey, s.PublicPEM)
}

// ServerID names the server in the marks on its machines. It is the start of the key's ID, which each record has too.
func (s *Signer) ServerID() string { return keyID(s.key[ed25519.SeedSize:])[:16] }

func newKey() (string, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return "", err
	}

	der, err := x509.MarshalPKCS8PrivateKey(key)

	return encodePEM("PRIVATE KEY", der), err
}

// ParseKey reads a public key in PEM.
func ParseKey(text []byte) (ed25519.PublicKey, error) {
	parsed, err := x509.ParsePKIXPublicKey(decodePEM(withoutBOM(text)))

	key, ok := parsed.(ed25519.PublicKey)
	if err != nil || !ok {
		return nil, errors.New("it is not a public key as `cleanslate record key` prints one")
	}

	return key, nil
}

func encodePEM(kind string, der []byte) string {
	return strings.TrimSpace(string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
}

func decodePEM(text []byte) []byte {
	if block, _ := pem.Decode(text); block != nil {
		return block.Bytes
	}

	return nil
}

func keyID(key []byte) string {
	sum := sha256.Sum256(key)

	return hex.EncodeToString(sum[:])
}
