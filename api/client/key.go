package client

import (
	"context"
	"fmt"
	"time"

	"github.com/siderolabs/go-api-signature/pkg/pgp"
	"github.com/siderolabs/go-api-signature/pkg/serviceaccount"
	"google.golang.org/protobuf/types/known/durationpb"

	"cleanslate.dev/cleanslate/api/pb"
)

// IssueKey makes a key and has the server admit its public half. It returns the only copy of the key, in the form
// that New takes. With a ttl of 0 the key never expires.
func (c *Client) IssueKey(ctx context.Context, name string, role pb.Role, ttl time.Duration) (string, *pb.Key, error) {
	// The server goes by its own record of the name and the expiry, and not by the key's.
	pair, err := pgp.GenerateKey("cleanslate", "", "key@serviceaccount.cleanslate.dev", 0)
	if err != nil {
		return "", nil, fmt.Errorf("making a key: %w", err)
	}

	public, err := pair.ArmorPublic()
	if err != nil {
		return "", nil, fmt.Errorf("making a key: %w", err)
	}

	secret, err := serviceaccount.Encode(name, pair)
	if err != nil {
		return "", nil, fmt.Errorf("making a key: %w", err)
	}

	request := &pb.CreateKeyRequest{Name: name, Role: role, PublicKey: public}
	if ttl != 0 {
		request.Ttl = durationpb.New(ttl)
	}

	created, err := c.Keys.CreateKey(ctx, request)
	if err != nil {
		return "", nil, err
	}

	return secret, created.Key, nil
}
