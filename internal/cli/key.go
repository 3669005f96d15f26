package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/service/auth"
)

func (a *app) keyCreate() *cobra.Command {
	command := &cobra.Command{Use: "create NAME --role ROLE", Short: "Make a key, and print it for OMNI_SERVICE_ACCOUNT_KEY", Args: arguments(1, 1)}
	roleName := command.Flags().String("role", "", "reader, operator or admin")
	ttl := durationFlag(command, "ttl", 0, "how long it lasts, such as 90d (default: until it is revoked)")

	command.RunE = a.online(func(ctx context.Context, c *client.Client, args []string) error {
		role, err := parseRole(*roleName)

		switch {
		case err != nil:
			return err
		case command.Flags().Changed("ttl") && *ttl <= 0:
			return errors.New("--ttl must be above zero; leave it out for a key that never expires")
		}

		secret, key, err := c.IssueKey(ctx, args[0], role, *ttl)
		if err != nil {
			return err
		}

		say(a.Err, "created the key %s (role: %s, expires: %s); this is its only copy", key.Name, auth.RoleName(role), expiry(key))
		_, err = fmt.Fprintln(a.Out, secret)

		return err
	})

	return command
}

func parseRole(name string) (pb.Role, error) {
	role := pb.Role(pb.Role_value["ROLE_"+strings.ToUpper(name)])
	if role == pb.Role_ROLE_UNSPECIFIED {
		return role, fmt.Errorf("--role is %q; it must be reader, operator or admin", name)
	}

	return role, nil
}

func (a *app) keyList() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use: "list", Short: "List the keys", Args: arguments(0, 0),
		RunE: a.online(func(ctx context.Context, c *client.Client, _ []string) error {
			listed, err := c.Keys.ListKeys(ctx, &pb.ListKeysRequest{})
			if err != nil {
				return err
			}

			rows := [][]string{{"NAME", "ROLE", "EXPIRES", "CREATED", "BY", "FINGERPRINT"}}

			for _, key := range listed.Keys {
				rows = append(rows, []string{key.Name, auth.RoleName(key.Role), expiry(key), formatTime(key.Created, "-"), cmp.Or(key.CreatedBy, "-"), key.Fingerprint})
			}

			return showList(a, listed.Keys, func() { table(a.Out, "", rows...) })
		}),
	})
}

func (a *app) keyRevoke() *cobra.Command {
	return &cobra.Command{
		Use: "revoke NAME", Short: "Remove a key, and end its open calls", Args: arguments(1, 1),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			_, err := c.Keys.RevokeKey(ctx, &pb.RevokeKeyRequest{Name: args[0]})
			if err == nil {
				say(a.Out, "revoked the key %s", args[0])
			}

			return err
		}),
	}
}

func expiry(key *pb.Key) string {
	if key.Expires != nil && time.Now().After(key.Expires.AsTime()) {
		return formatTime(key.Expires, "") + " (expired)"
	}

	return formatTime(key.Expires, "never")
}
