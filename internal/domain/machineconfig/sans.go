package machineconfig

import (
	"slices"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
)

// withCertSANs adds to machine.certSANs those that no patch has put there.
func withCertSANs(cfg config.Provider, sans []string) (config.Provider, error) {
	if len(sans) == 0 {
		return cfg, nil
	}

	return cfg.PatchV1Alpha1(func(c *v1alpha1.Config) error {
		for _, san := range sans {
			if !slices.Contains(c.MachineConfig.MachineCertSANs, san) {
				c.MachineConfig.MachineCertSANs = append(c.MachineConfig.MachineCertSANs, san)
			}
		}

		return nil
	})
}
