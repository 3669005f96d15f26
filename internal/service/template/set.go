package template

import (
	"cmp"
	"slices"
	"strconv"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/omnipb"
	"cleanslate.dev/cleanslate/internal/domain/yamldoc"
)

const controlPlanes = "control-planes"

func (r *renderer) renderSet(node yamldoc.Node) error {
	doc, err := yamldoc.Decode[setDocument](node)
	if err != nil {
		return err
	}

	name, role, refused := cmp.Or(doc.Common.Name, "workers"), omni.LabelWorker, []string{"bootstrapSpec"}

	if doc.Common.Kind == "ControlPlane" {
		name, role, refused = controlPlanes, omni.LabelControlPlane, []string{"name", "updateStrategy", "deleteStrategy"}
	}

	for _, key := range refused {
		if !node.Key(key).IsNull() {
			return node.Key(key).Errorf("%s cannot have %s; remove it", doc.Common.Kind, key)
		}
	}

	set := omni.NewMachineSet(r.Cluster() + "-" + name)
	set.Metadata().Labels().Set(role, "")

	within := setScope(set.Metadata().ID())

	if err = doc.fill(set.TypedSpec().Value, node); err != nil {
		return err
	}

	if err = r.addScoped(set, scope{}, doc.Common.Descriptors, origin{at: node, owner: node}); err != nil {
		return err
	}

	if doc.MachineClass != nil && cmp.Or(doc.Common.KernelArgs, r.cluster.doc.Common.KernelArgs) != nil {
		return node.Key("machineClass").Errorf("kernelArgs cannot reach the machines of a class; give them only on sets that list their machines")
	}

	for i := range doc.Machines {
		if err = r.renderMachine(node.Key("machines").Item(i), parsed[setDocument]{doc, node}, within, role); err != nil {
			return err
		}
	}

	if err := r.renderPatches(doc.Common.Patches, node.Key("patches"), within); err != nil {
		return err
	}

	return r.renderExtensions(doc.Common.SystemExtensions, node, within)
}

func (doc setDocument) fill(spec *omnipb.MachineSetSpec, node yamldoc.Node) error {
	var errs [4]error

	spec.UpdateStrategy, spec.UpdateStrategyConfig, errs[0] = doc.UpdateStrategy.render(node.Key("updateStrategy"), "Rolling")
	spec.DeleteStrategy, spec.DeleteStrategyConfig, errs[1] = doc.DeleteStrategy.render(node.Key("deleteStrategy"), "Unset")
	spec.UpgradeStrategy, spec.UpgradeStrategyConfig, errs[2] = doc.UpgradeStrategy.render(node.Key("upgradeStrategy"), "Unset")
	spec.MachineAllocation, errs[3] = doc.allocation(node.Key("machineClass"))

	if b := doc.BootstrapSpec; b != nil {
		spec.BootstrapSpec = &omnipb.MachineSetSpec_BootstrapSpec{ClusterUuid: b.ClusterUUID, Snapshot: b.Snapshot}
	}

	return cmp.Or(errs[:]...)
}

func (s *strategy) render(node yamldoc.Node, fallback string) (omnipb.MachineSetSpec_Strategy, *omnipb.MachineSetSpec_StrategyConfig, error) {
	var config *omnipb.MachineSetSpec_StrategyConfig

	if s = cmp.Or(s, &strategy{}); s.Rolling != nil {
		config = &omnipb.MachineSetSpec_StrategyConfig{Rolling: &omnipb.MachineSetSpec_StrategyConfig_Rolling{MaxParallelism: s.Rolling.MaxParallelism}}
	}

	switch cmp.Or(s.Type, fallback) {
	case "Rolling":
		return omnipb.MachineSetSpec_STRATEGY_ROLLING, config, nil
	case "Unset":
		return omnipb.MachineSetSpec_STRATEGY_UNSET, config, nil
	default:
		return 0, nil, node.Key("type").Errorf("type is %q; it must be Rolling or Unset", s.Type)
	}
}

func (doc setDocument) allocation(node yamldoc.Node) (*omnipb.MachineSetSpec_Allocation, error) {
	class := doc.MachineClass

	switch {
	case class == nil:
		return nil, nil
	case len(doc.Machines) > 0 || class.Name == "":
		return nil, node.Errorf("a set has either machines or a machineClass with a name")
	case slices.Contains([]string{"unlimited", "Unlimited", "infinity", "∞"}, string(class.Size)):
		return &omnipb.MachineSetSpec_Allocation{Name: class.Name, AllocationType: omnipb.MachineSetSpec_Allocation_TYPE_UNLIMITED}, nil
	}

	count, err := strconv.ParseUint(string(class.Size), 10, 32)
	if err != nil {
		return nil, node.Key("size").Errorf("size is %q; it must be a count or unlimited", class.Size)
	}

	return &omnipb.MachineSetSpec_Allocation{Name: class.Name, MachineCount: uint32(count)}, nil
}
