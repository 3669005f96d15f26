package node

import (
	"fmt"
	"slices"

	"github.com/siderolabs/talos/pkg/machinery/cel"
	"github.com/siderolabs/talos/pkg/machinery/cel/celenv"
	"github.com/siderolabs/talos/pkg/machinery/config/config"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"

	"cleanslate.dev/cleanslate/internal/domain/yamldoc"
)

// unattendedInstall is what Talos 1.14 may have in place of machine.install.
type unattendedInstall struct {
	config.Install

	selector cel.Expression
}

func (u *unattendedInstall) DiskMatchExpression() (*cel.Expression, error) { return &u.selector, nil }

// findUnattendedInstall returns nil for a configuration without that document.
func findUnattendedInstall(source []byte) (config.Install, error) {
	documents, err := yamldoc.Parse(source)

	i := slices.IndexFunc(documents, func(d yamldoc.Node) bool { return d.Key("kind").Text() == "UnattendedInstallConfig" })
	if i < 0 {
		return nil, err
	}

	selector, err := cel.ParseBooleanExpression(documents[i].Path("provisioning.diskSelector.match").Text(), celenv.DiskLocator())
	if err != nil {
		return nil, fmt.Errorf("UnattendedInstallConfig: provisioning.diskSelector.match: %w", err)
	}

	return &unattendedInstall{Install: &v1alpha1.InstallConfig{InstallImage: documents[i].Path("installer.image").Text()}, selector: selector}, nil
}

func (c *configuration) install() config.Install {
	if c.unattended != nil {
		return c.unattended
	}

	return c.Machine().Install()
}
