package machineconfig

import (
	"regexp"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/types/block"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
	"github.com/siderolabs/talos/pkg/machinery/constants"

	"cleanslate.dev/cleanslate/internal/domain/disk"
)

// separableVolumes are directories of EPHEMERAL, unless Talos 1.14 or later is asked to give them partitions.
var separableVolumes = []string{constants.EtcdDataVolumeID, "CRI", "KUBELET", "LOG"}

// separateVolumes lists those that the configuration gives a partition.
func separateVolumes(cfg config.Provider) []string {
	return slices.DeleteFunc(slices.Clone(separableVolumes), func(name string) bool {
		volume, _ := cfg.Volumes().ByName(name)
		p := volume.Provisioning()

		return !p.DiskSelector().IsPresent() && !p.Grow().IsPresent() && !p.MinSize().IsPresent() && !p.MaxSize().IsPresent()
	})
}

// VolumeSelector is how a configuration moves a system volume off the system disk.
type VolumeSelector struct {
	Volume   string
	Selector disk.Selector
}

// SystemVolumeSelectors returns the selectors of EPHEMERAL and of the volumes that can be split off it.
func SystemVolumeSelectors(cfg config.Provider) []VolumeSelector {
	var selectors []VolumeSelector

	for _, name := range append([]string{constants.EphemeralPartitionLabel}, separableVolumes...) {
		volume, _ := cfg.Volumes().ByName(name)

		if match, ok := volume.Provisioning().DiskSelector().Get(); ok {
			selectors = append(selectors, VolumeSelector{Volume: name, Selector: disk.Selector{Match: match}})
		}
	}

	return selectors
}

// beneathSystemVolumes finds the arrays, logical volumes, volume groups and raw volumes that the install disk or a
// system volume names, directly or by way of one another. In doubt a document is not among them: without it Talos
// destroys nothing, whereas with it Talos would take a wiped disk again.
func (all documents) beneathSystemVolumes() documents {
	var (
		needed documents
		groups []string
	)

	names := []string{textAt(all.ofKind(v1alpha1.Version), "machine.install.disk")}

	for _, d := range all {
		if d.kind() == kindInstall || d.kind() == block.VolumeConfigKind {
			names = append(names, namesIn(textAt(d.Node, "provisioning.diskSelector.match"))...)
		}
	}

	for _, kind := range []string{kindLogicalVolume, kindVolumeGroup, kindRAIDArray, block.RawVolumeConfigKind} {
		for _, d := range all {
			if d.kind() != kind || (!slices.ContainsFunc(names, d.isCalled) && (kind != kindVolumeGroup || !slices.Contains(groups, d.name()))) {
				continue
			}

			needed = append(needed, d)
			groups = append(groups, textAt(d.Node, "provisioning.volumeGroup"))
			names = append(names, namesIn(textAt(d.Node, "provisioning.volumeSelector.match"))...)
		}
	}

	return needed
}

var (
	stringLiteral = regexp.MustCompile(`"([^"]*)"|'([^']*)'`)
	fromNegation  = regexp.MustCompile(`(?s)[^&|]*!.*`)
)

// namesIn returns the texts in an expression, up to its first negation: what follows may name a disk to avoid.
func namesIn(expression string) []string {
	var names []string

	expression = fromNegation.ReplaceAllString(strings.ReplaceAll(expression, "!system_disk", ""), "")

	for _, literal := range stringLiteral.FindAllStringSubmatch(expression, -1) {
		names = append(names, literal[1]+literal[2])
	}

	return names
}

// isCalled tells whether a path or a partition label is that of the device which the document makes.
func (d document) isCalled(name string) bool {
	switch d.kind() {
	case kindRAIDArray:
		return name == "/dev/md/"+d.name() || strings.HasSuffix(name, "md-name-"+d.name()) || strings.HasSuffix(name, "md-name-talos:"+d.name())
	case kindLogicalVolume:
		group := textAt(d.Node, "provisioning.volumeGroup")
		mapped := strings.ReplaceAll(group, "-", "--") + "-" + strings.ReplaceAll(d.name(), "-", "--")

		return name == "/dev/"+group+"/"+d.name() || name == "/dev/mapper/"+mapped || strings.HasSuffix(name, "dm-name-"+mapped)
	case block.RawVolumeConfigKind:
		return strings.HasPrefix(name, constants.RawVolumePrefix) && strings.HasPrefix(constants.RawVolumePrefix+d.name(), name)
	default:
		return false
	}
}
