package cli

import (
	"context"

	"github.com/spf13/cobra"

	"cleanslate.dev/cleanslate/api/client"
)

func (a *app) kubeconfig() *cobra.Command {
	return a.credentials("kubeconfig", (*client.Client).Kubeconfig)
}

func (a *app) talosconfig() *cobra.Command {
	return a.credentials("talosconfig", (*client.Client).Talosconfig)
}

func (a *app) credentials(name string, issue func(*client.Client, context.Context, string) ([]byte, error)) *cobra.Command {
	return &cobra.Command{
		Use: name + " CLUSTER", Short: "Print an admin's " + name + " for a cluster", Args: arguments(1, 1),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			text, err := issue(c, ctx, args[0])
			if err == nil {
				_, err = a.Out.Write(text)
			}

			return err
		}),
	}
}
