package cli

import (
	"context"

	"github.com/spf13/cobra"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/version"
)

func (a *app) version() *cobra.Command {
	command := &cobra.Command{Use: "version", Short: "Print the version of this program, or of the server", Args: arguments(0, 0)}
	ofServer := command.Flags().Bool("server", false, "ask the server for its own")

	show := func(v *pb.GetVersionResponse) error { return a.show(v, func() { say(a.Out, "%s", v.Version) }) }

	command.RunE = func(_ *cobra.Command, args []string) error {
		if !*ofServer {
			return show(&pb.GetVersionResponse{Version: version.String()})
		}

		return a.online(func(ctx context.Context, c *client.Client, _ []string) error {
			v, err := c.GetVersion(ctx, &pb.GetVersionRequest{})
			if err != nil {
				return err
			}

			return show(v)
		})(command, args)
	}

	return a.withJSON(command)
}
