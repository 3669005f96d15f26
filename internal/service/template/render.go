package template

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/cosi-project/runtime/pkg/resource"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/yamldoc"
)

// parsed is a document with its place in the template.
type parsed[T any] struct {
	doc  T
	node yamldoc.Node
}

type renderer struct {
	*Template

	machines        map[string]parsed[machineDocument]
	cluster         parsed[clusterDocument]
	dir, allowedDir string
	options         Options
}

// scope is the part of a cluster that a document's patches and extensions are for.
type scope struct {
	// label and id are empty for the whole cluster.
	label, id   string
	patchPrefix string
	firstWeight int
}

func clusterScope(name string) scope { return scope{patchPrefix: "cluster-" + name, firstWeight: 200} }

func setScope(id string) scope {
	return scope{label: omni.LabelMachineSet, id: id, patchPrefix: id, firstWeight: 400}
}

func machineScope(id string) scope {
	return scope{label: omni.LabelClusterMachine, id: id, patchPrefix: "cm-" + id, firstWeight: 400}
}

// patchID names a patch or a manifest by its place in its list.
func (s scope) patchID(index int, name string) string {
	return fmt.Sprintf("%d-%s-%s", s.firstWeight+index, s.patchPrefix, name)
}

func (r *renderer) render(text []byte) error {
	nodes, err := yamldoc.Parse(text)
	if err != nil {
		return err
	}

	kinds := map[string][]yamldoc.Node{}

	for _, node := range nodes {
		kind := node.Key("kind").Text()
		if !slices.Contains([]string{"Cluster", "ControlPlane", "Workers", "Machine"}, kind) {
			return node.Key("kind").Errorf("kind is %q; it must be Cluster, ControlPlane, Workers or Machine", kind)
		}

		kinds[kind] = append(kinds[kind], node)
	}

	for _, kind := range []string{"Cluster", "ControlPlane"} {
		if len(kinds[kind]) == 0 {
			return errors.New("the template has no document of kind " + kind)
		}

		if len(kinds[kind]) > 1 {
			return kinds[kind][1].Errorf("this is a second %s; a template has one", kind)
		}
	}

	if err := r.readMachines(kinds["Machine"]); err != nil {
		return err
	}

	if err := r.renderCluster(kinds["Cluster"][0]); err != nil {
		return err
	}

	for _, node := range slices.Concat(kinds["ControlPlane"], kinds["Workers"]) {
		if err = r.renderSet(node); err != nil {
			return err
		}
	}

	for _, id := range slices.Sorted(maps.Keys(r.machines)) {
		if _, listed := r.origins[key{omni.MachineSetNodeType, id}]; !listed {
			return r.machines[id].node.Key("name").Errorf("machine %s is in no set; list it under the machines of ControlPlane or Workers", id)
		}
	}

	return nil
}

// add appends a resource, with the user's labels and annotations.
func (r *renderer) add(res resource.Resource, user descriptors, from origin) error {
	if earlier, taken := r.origins[keyOf(res)]; taken {
		return from.at.Errorf("%s is already declared at line %d", object.Name(res.Metadata()), earlier.at.Line())
	}

	md := res.Metadata()

	r.Resources, r.origins[keyOf(res)] = append(r.Resources, res), from

	if err := copyKeys(user.Labels, md.Labels().Set, from.owner.Key("labels")); err != nil {
		return err
	}

	return copyKeys(user.Annotations, md.Annotations().Set, from.owner.Key("annotations"))
}

func copyKeys(from map[string]string, set func(key, value string), node yamldoc.Node) error {
	for _, name := range slices.Sorted(maps.Keys(from)) {
		if strings.HasPrefix(name, omni.SystemPrefix) {
			return node.Key(name).Errorf("%s is reserved: a template cannot set keys that start with %s", name, omni.SystemPrefix)
		}

		set(name, from[name])
	}

	return nil
}

// addScoped appends a resource that belongs to the cluster or to a part of it.
func (r *renderer) addScoped(res resource.Resource, within scope, user descriptors, from origin) error {
	res.Metadata().Labels().Set(omni.LabelCluster, r.Cluster())

	if within.label != "" {
		res.Metadata().Labels().Set(within.label, within.id)
	}

	return r.add(res, user, from)
}

func (r *renderer) renderPatches(patches []patch, list yamldoc.Node, within scope) error {
	for i, p := range patches {
		node, name := list.Item(i), cmp.Or(p.Name, p.File)

		text, file, err := r.content(p.File, &p.Inline, node, "inline")
		if err != nil {
			return err
		}

		if name == "" && p.IDOverride == "" {
			return node.Errorf("an inline patch needs a name")
		}

		res := omni.NewConfigPatch(cmp.Or(p.IDOverride, within.patchID(i, name)))
		res.Metadata().Annotations().Set(omni.AnnotationName, name)
		res.TypedSpec().Value.Data = text

		if err = r.addScoped(res, within, p.Descriptors, origin{at: node, owner: node, file: file}); err != nil {
			return err
		}
	}

	return nil
}

func (r *renderer) renderExtensions(extensions *[]string, node yamldoc.Node, within scope) error {
	if extensions == nil {
		return nil
	}

	res := omni.NewExtensionsConfiguration("schematic-" + cmp.Or(within.id, r.Cluster()))
	res.TypedSpec().Value.Extensions = *extensions

	return r.addScoped(res, within, descriptors{}, origin{at: node.Key("systemExtensions")})
}
