package machineconfig

import (
	"fmt"
	"net/netip"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config"

	"cleanslate.dev/cleanslate/internal/domain/disk"
)

// StaticAddresses lists the IP addresses that a configuration gives its machine.
func StaticAddresses(cfg config.Provider) []string {
	var prefixes []string

	for _, link := range cfg.NetworkCommonLinkConfigs() {
		for _, address := range link.Addresses() {
			prefixes = append(prefixes, address.Address().String())
		}
	}

	for _, device := range cfg.Machine().Network().Devices() {
		prefixes = append(prefixes, device.Addresses()...)

		for _, vlan := range device.Vlans() {
			prefixes = append(prefixes, vlan.Addresses()...)
		}
	}

	var addresses []string

	for _, prefix := range prefixes {
		text, _, _ := strings.Cut(prefix, "/")

		if address, err := netip.ParseAddr(text); err == nil && !address.IsLinkLocalUnicast() {
			addresses = append(addresses, address.String())
		}
	}

	return addresses
}

// InstallSelector returns how a configuration chooses its install disk, or nil. As in Talos, a selector
// overrides a path.
func InstallSelector(cfg config.Provider) (*disk.Selector, error) {
	install := cfg.Machine().Install()

	match, err := install.DiskMatchExpression()

	switch {
	case err != nil:
		return nil, fmt.Errorf("machine.install.diskSelector: %w", err)
	case match != nil:
		return &disk.Selector{Match: *match}, nil
	case install.Disk() != "":
		return &disk.Selector{Path: install.Disk()}, nil
	default:
		return nil, nil
	}
}

// APIServerPort is the port on which a control plane serves Kubernetes.
func APIServerPort(cfg config.Provider) int { return cfg.Cluster().LocalAPIServerPort() }
