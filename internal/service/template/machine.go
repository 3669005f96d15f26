package template

import (
	"strings"

	"github.com/google/uuid"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/internal/domain/yamldoc"
)

// From this version of omnictl's API on, install.disk is no patch but a resource of its own.
const installConfigSince = 3

// machineID reads a UUID in any letter case: firmware set-up screens print it in capitals, and Talos does not.
func machineID(node yamldoc.Node) (string, error) {
	id, err := uuid.Parse(strings.TrimSpace(node.Text()))
	if err != nil {
		return "", node.Errorf("%q is not a machine's UUID; see `cleanslate get machines`", node.Text())
	}

	return id.String(), nil
}

func (r *renderer) readMachines(nodes []yamldoc.Node) error {
	r.machines = map[string]parsed[machineDocument]{}

	for _, node := range nodes {
		doc, err := yamldoc.Decode[machineDocument](node)
		if err != nil {
			return err
		}

		id, err := machineID(node.Key("name"))
		if err != nil {
			return err
		}

		if earlier, twice := r.machines[id]; twice {
			return node.Key("name").Errorf("machine %s already has a Machine document, at line %d", id, earlier.node.Line())
		}

		r.machines[id] = parsed[machineDocument]{doc, node}
	}

	return nil
}

func (r *renderer) renderMachine(listed yamldoc.Node, set parsed[setDocument], inSet scope, role string) error {
	id, err := machineID(listed)
	if err != nil {
		return err
	}

	own := r.machines[id]

	node := omni.NewMachineSetNode(id)
	node.Metadata().Labels().Set(role, "")

	if own.doc.Locked {
		if role == omni.LabelControlPlane {
			return own.node.Key("locked").Errorf("a control plane cannot be locked; remove it")
		}

		node.Metadata().Annotations().Set(omni.AnnotationMachineLocked, "")
	}

	within := machineScope(id)

	if err := r.addScoped(node, inSet, own.doc.Common.Descriptors, origin{at: listed, owner: own.node}); err != nil {
		return err
	}

	if err := r.renderInstallDisk(own, within); err != nil {
		return err
	}

	if err := r.renderPatches(own.doc.Common.Patches, own.node.Key("patches"), within); err != nil {
		return err
	}

	if err := r.renderExtensions(own.doc.Common.SystemExtensions, own.node, within); err != nil {
		return err
	}

	return r.renderKernelArgs(id, parsed[common]{own.doc.Common, own.node}, parsed[common]{set.doc.Common, set.node}, parsed[common]{r.cluster.doc.Common, r.cluster.node})
}

// InstallPatchID names the patch that a machine's install.disk becomes.
func InstallPatchID(machine string) string { return "000-cm-" + machine + "-install-disk" }

func (r *renderer) renderInstallDisk(own parsed[machineDocument], within scope) error {
	switch install := own.doc.Install; {
	case install.DiskSelector != "" || (install.Disk != "" && r.options.OmniAPIVersion >= installConfigSince):
		res := omni.NewMachineInstallDiskConfig(within.id)
		res.TypedSpec().Value.Disk, res.TypedSpec().Value.DiskSelector = install.Disk, install.DiskSelector

		return r.add(res, descriptors{}, origin{at: own.node.Key("install")})
	case install.Disk == "":
		return nil
	}

	text, err := encode(map[string]any{"machine": map[string]any{"install": map[string]string{"disk": own.doc.Install.Disk}}})

	res := omni.NewConfigPatch(InstallPatchID(within.id))
	res.Metadata().Labels().Set(omni.LabelSystemPatch, "")
	res.Metadata().Annotations().Set(omni.AnnotationName, "install-disk")
	res.TypedSpec().Value.Data = text

	if err != nil {
		return err
	}

	return r.addScoped(res, within, descriptors{}, origin{at: own.node.Key("install").Key("disk")})
}

// renderKernelArgs takes the arguments of the narrowest scope that has any.
func (r *renderer) renderKernelArgs(id string, scopes ...parsed[common]) error {
	for _, s := range scopes {
		if s.doc.KernelArgs != nil {
			res := omni.NewKernelArgs(id)
			res.Metadata().Annotations().Set(omni.AnnotationManagedByTemplate, "")
			res.TypedSpec().Value.Args = *s.doc.KernelArgs

			return r.add(res, descriptors{}, origin{at: s.node.Key("kernelArgs")})
		}
	}

	return nil
}
