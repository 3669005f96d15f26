package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/internal/state/query"
)

func (a *app) machineClass() *cobra.Command {
	return &cobra.Command{
		Use: "class NAME SELECTOR...", Short: "Make a class of the machines whose labels meet one of the selectors", Args: arguments(2, -1),
		RunE: a.online(func(ctx context.Context, c *client.Client, args []string) error {
			err := safe.StateModify(ctx, c.State, omni.NewMachineClass(args[0]), func(class *omni.MachineClass) error {
				class.TypedSpec().Value.MatchLabels = args[1:]

				return nil
			})
			if err != nil {
				return err
			}

			free, _, err := query.Offer(ctx, c.State, args[0])
			if err == nil {
				say(a.Out, "class %s has %s", args[0], count(len(free), "free machine"))
			}

			return err
		}),
	}
}

func parseLabels(pairs []string) (labels.Set, error) {
	set, err := labels.ConvertSelectorToLabelsMap(strings.Join(pairs, ","))
	if err != nil {
		return nil, fmt.Errorf("--label takes KEY=VALUE, of letters, digits, dots, dashes and underscores: %w", err)
	}

	return set, nil
}
