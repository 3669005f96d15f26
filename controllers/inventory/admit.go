package inventory

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cosi-project/runtime/pkg/state"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// Admission is a machine that may be registered as it was found.
type Admission struct {
	node  *talos.Node
	found connect.Finding
	// Overridden says what spoke against it, and what follows from taking it all the same.
	Overridden []string
}

// Admit refuses a machine that is not what the state takes it for, or that another server or cluster holds, unless it is taken over.
func Admit(ctx context.Context, st state.State, node *talos.Node, takeOver bool) (Admission, error) {
	found, err := connect.Examine(ctx, st, node, nil)
	if err != nil || found.Dispute == nil {
		return Admission{node: node, found: found}, err
	}

	effects, err := effectsOfTakeOver(ctx, st, node.UUID)
	if err != nil {
		return Admission{}, err
	}

	if takeOver {
		return Admission{node: node, found: found, Overridden: append([]string{fmt.Sprintf("machine %s is taken over, although %s", node.UUID, found.Dispute.Found)}, effects...)}, nil
	}

	remedy := "if it is this server's to use"
	if found.Dispute.OtherHardware {
		remedy = "give one of them an SMBIOS UUID of its own; or, if it is the same machine and all its disks were replaced"
	}

	refusal := fmt.Sprintf("machine %s at %s is refused: %s; %s: cleanslate machine add %[2]s --take-over", node.UUID, node.Address, found.Dispute.Found, remedy)
	if len(effects) == 0 {
		return Admission{}, errors.New(refusal)
	}

	return Admission{}, fmt.Errorf("%s; with that, %s", refusal, strings.Join(effects, ", and "))
}

// effectsOfTakeOver words what the state has in store for a machine.
func effectsOfTakeOver(ctx context.Context, st state.State, id string) ([]string, error) {
	node, err := query.Find[*omni.MachineSetNode](ctx, st, id)
	if err != nil {
		return nil, err
	}

	debt, err := query.Lookup(ctx, st, resources.NewDebt, id)
	if err != nil {
		return nil, err
	}

	chain, err := query.LoadChain(ctx, st, query.OnMachine(id))
	if err != nil {
		return nil, err
	}

	var effects []string

	leaves := debt.GetOwed() || (node != nil && object.IsTearingDown(node))

	for _, name := range slices.Sorted(maps.Keys(chain.Owned)) {
		if owned := chain.Owned[name]; (leaves || owned.WipeOnJoin) && owned.WrittenOffBy == "" && !chain.Wiped(name) {
			effects = append(effects, "the owed WIPE of the disk with "+disk.Describe(owned.Identity)+" goes ahead")
		}
	}

	switch {
	case leaves:
		return append(effects, "its RESET goes ahead"), nil
	case node != nil:
		return append(effects, "it is managed as a member of the cluster "+omni.ClusterOf(node)), nil
	default:
		return effects, nil
	}
}
