package talos

import (
	"context"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/siderolabs/talos/pkg/machinery/config"
	configres "github.com/siderolabs/talos/pkg/machinery/resources/config"
)

// Config reads the configuration in force.
func (n *Node) Config(ctx context.Context) (config.Provider, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()

	res, err := safe.StateGetByID[*configres.MachineConfig](ctx, n.client.COSI, configres.ActiveID)
	if err != nil {
		return nil, failed("reading the configuration", err)
	}

	return res.Provider(), nil
}
