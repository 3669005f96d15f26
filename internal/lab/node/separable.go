package node

import (
	"context"
	"fmt"
	"slices"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/talos/pkg/machinery/config"
	configdoc "github.com/siderolabs/talos/pkg/machinery/config/config"
	"github.com/siderolabs/talos/pkg/machinery/config/container"
	blockconfig "github.com/siderolabs/talos/pkg/machinery/config/types/block"
	"github.com/siderolabs/talos/pkg/machinery/constants"
	"github.com/siderolabs/talos/pkg/machinery/resources/block"

	"cleanslate.dev/cleanslate/internal/lab/blocks"
)

// checkSeparableVolumes applies Talos 1.14's rules for ETCD, CRI, KUBELET and LOG, none of which can change between a
// directory and a partition. It returns the rest of the configuration, since the machinery refuses those names.
func checkSeparableVolumes(ctx context.Context, st state.State, cfg config.Provider) (config.Provider, error) {
	for _, id := range blocks.SeparableVolumes {
		status, err := safe.StateGetByID[*block.VolumeStatus](ctx, st, id)
		if state.IsNotFoundError(err) {
			continue
		} else if err != nil {
			return nil, err
		}

		if current, asked := status.TypedSpec(), blocks.BackingOf(cfg, id); current.Phase == block.VolumePhaseReady && current.Type != asked {
			return nil, fmt.Errorf("the system volume %s is a %s, and cannot become a %s", id, current.Type, asked)
		}
	}

	var rest []configdoc.Document

	for _, document := range cfg.Documents() {
		volume, ok := document.(*blockconfig.VolumeConfigV1Alpha1)
		if !ok || !slices.Contains(blocks.SeparableVolumes, volume.MetaName) {
			rest = append(rest, document)

			continue
		}

		renamed := volume.DeepCopy()
		renamed.MetaName = constants.EphemeralPartitionLabel

		if _, err := renamed.Validate(metal{}); err != nil {
			return nil, fmt.Errorf("VolumeConfig/%s: %w", volume.MetaName, err)
		}
	}

	return container.New(rest...)
}
