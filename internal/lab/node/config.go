package node

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"net/netip"
	"strconv"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config"
	configdoc "github.com/siderolabs/talos/pkg/machinery/config/config"
	"github.com/siderolabs/talos/pkg/machinery/nethelpers"

	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
)

// configuration is a parsed machine configuration with the bytes that it came from.
type configuration struct {
	config.Provider

	unattended configdoc.Install
	source     []byte
}

func loadConfiguration(source []byte) (*configuration, error) {
	provider, err := machineconfig.Load(source)
	if err != nil {
		return nil, err
	}

	unattended, err := findUnattendedInstall(source)
	if err != nil {
		return nil, err
	}

	return &configuration{Provider: provider, unattended: unattended, source: source}, nil
}

func (c *configuration) controlPlane() bool {
	return c != nil && c.Machine().Type().IsControlPlane()
}

// clientCAs returns, in PEM, the CAs whose certificates the API accepts.
func (c *configuration) clientCAs() []byte {
	cas := []byte("\n")

	if ca := c.Machine().Security().IssuingCA(); ca != nil {
		cas = append(cas, ca.Crt...)
	}

	for _, ca := range c.Machine().Security().AcceptedCAs() {
		cas = append(append(cas, '\n'), ca.Crt...)
	}

	return cas
}

// sameCluster reports whether the other machine holds this one's token and accepts its CA.
func (c *configuration) sameCluster(other *configuration) bool {
	security := c.Machine().Security()
	ca := security.IssuingCA()

	return security.Token() == other.Machine().Security().Token() && (ca == nil || bytes.Contains(other.clientCAs(), ca.Crt))
}

// address returns the first static address, or else the one that the machine would get by DHCP.
func (c *configuration) address(dynamic netip.AddrPort) netip.AddrPort {
	if c == nil {
		return dynamic
	}

	for _, link := range c.NetworkCommonLinkConfigs() {
		if addresses := link.Addresses(); len(addresses) > 0 {
			return netip.AddrPortFrom(addresses[0].Address().Addr(), dynamic.Port())
		}
	}

	for _, device := range c.Machine().Network().Devices() {
		for _, text := range device.Addresses() {
			host, _, _ := strings.Cut(text, "/")

			if address, err := netip.ParseAddr(host); err == nil && !device.Ignore() {
				return netip.AddrPortFrom(address, dynamic.Port())
			}
		}
	}

	return dynamic
}

// hostname returns the full name. A stable one derives from the identity in STATE, so a reset changes it.
func (c *configuration) hostname(address netip.Addr, identity string) string {
	if c != nil && c.NetworkHostnameConfig() != nil {
		if name := c.NetworkHostnameConfig().Hostname(); name != "" {
			return name
		}

		if c.NetworkHostnameConfig().AutoHostname() == nethelpers.AutoHostnameKindStable && identity != "" {
			sum := sha256.Sum256([]byte(identity))
			digits := hex.EncodeToString(sum[:])

			return "talos-" + digits[:3] + "-" + digits[3:6]
		}
	}

	return "talos-" + strings.NewReplacer(".", "-", ":", "").Replace(address.String())
}

func (c *configuration) nodename(hostname string) string {
	if !c.Machine().Kubelet().RegisterWithFQDN() {
		hostname, _, _ = strings.Cut(hostname, ".")
	}

	return strings.ToLower(hostname)
}

// apiServerPort is the endpoint's port, as the lab has no load balancer, unless only root could bind that.
func (c *configuration) apiServerPort() uint16 {
	if port, err := strconv.ParseUint(c.Cluster().Endpoint().Port(), 10, 16); err == nil && port >= 1024 {
		return uint16(port)
	}

	return uint16(c.Cluster().LocalAPIServerPort())
}
