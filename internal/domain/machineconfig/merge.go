package machineconfig

import (
	"errors"
	"slices"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/configpatcher"
	"github.com/siderolabs/talos/pkg/machinery/config/container"
	"go.yaml.in/yaml/v4"
)

// replacedKeys are those of Talos 1.14's documents that a patch replaces as a whole.
var replacedKeys = map[string][]string{
	"BGPInstanceConfig":        {"advertise", "importRoutes", "neighbors"},
	"CRIBaseRuntimeSpecConfig": {"overrides"},
	"KubeAuditPolicyConfig":    {"configuration"},
	"KubeAuthenticationConfig": {"configuration"},
	kindCredentialProvider:     {"configuration"},
	kindNetwork:                {"podSubnets", "serviceSubnets"},
	kindStaticPod:              {"pod"},
}

// merge applies a patch, which may have documents and keys that the machinery does not know.
func merge(cfg config.Provider, data string) (config.Provider, error) {
	if _, isNewer := cfg.(*newer); !isNewer {
		if patch, err := loadPatch(data); err == nil {
			return configpatcher.StrategicMerge(cfg, configpatcher.NewStrategicMergePatch(patch))
		}
	}

	all, allErr := documentsOf(cfg)
	patch, patchErr := parseDocuments([]byte(data))

	err := errors.Join(allErr, patchErr)
	if err != nil {
		return nil, err
	}

	for _, d := range patch {
		known, unknown := d.split()

		if known != nil {
			if all, err = all.mergeKnown(document{known}); err != nil {
				return nil, err
			}
		}

		if unknown != nil {
			if all, err = all.mergeUnknown(d.header(), unknown); err != nil {
				return nil, err
			}
		}
	}

	return fromDocuments(all)
}

// mergeKnown leaves the merge to the machinery, which has each field's rule.
func (all documents) mergeKnown(patch document) (documents, error) {
	loaded, err := patch.load()
	if err != nil {
		return nil, notAConfiguration(err)
	}

	i := all.index(patch)

	switch {
	case isDeletion(patch.Node) && i >= 0:
		return slices.Delete(all, i, i+1), nil
	case isDeletion(patch.Node):
		return all, nil
	case i < 0:
		return all.mergeUnknown(patch.header(), patch.Node)
	}

	left, leftErr := all[i : i+1].typed()
	right, rightErr := container.New(loaded...)

	if err = errors.Join(leftErr, rightErr); err != nil {
		return nil, err
	}

	merged, err := configpatcher.StrategicMerge(left, configpatcher.NewStrategicMergePatch(right))
	if err != nil {
		return nil, err
	}

	before, beforeErr := documentOf(left.Documents()[0])
	after, afterErr := documentOf(merged.Documents()[0])

	if err = errors.Join(beforeErr, afterErr); err != nil {
		return nil, err
	}

	applyChange(all[i].Node, before.Node, after.Node)

	return all, nil
}

func (all documents) mergeUnknown(header document, patch *yaml.Node) (documents, error) {
	if isDeletion(patch) {
		return slices.DeleteFunc(all, func(d document) bool { return d.String() == header.String() }), nil
	}

	if all.index(header) < 0 {
		all = append(all, header)
	}

	target := all[all.index(header)]

	for _, key := range replacedKeys[target.kind()] {
		if !isNull(getKey(patch, key)) {
			deleteKey(target.Node, key)
		}
	}

	mergeMapping(target.Node, patch)

	// The server acts on some of the known keys, and must not overlook them.
	_, err := target.decode()

	return all, err
}
