package machineconfig

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	configdoc "github.com/siderolabs/talos/pkg/machinery/config/config"
	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
	"go.yaml.in/yaml/v4"

	"cleanslate.dev/cleanslate/internal/domain/yamldoc"
)

// document is one document of a configuration or a patch, as it was written.
type document struct {
	*yaml.Node
}

// documents are a whole configuration or patch.
type documents []document

func parseDocuments(source []byte) (documents, error) {
	// This bounds what the aliases expand to.
	if _, err := yamldoc.Parse(source); err != nil {
		return nil, err
	}

	var all documents

	for decoder := yaml.NewDecoder(bytes.NewReader(source)); ; {
		var node yaml.Node

		if err := decoder.Decode(&node); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, err
		}

		root := node.Content[0]
		if isNull(root) {
			continue
		}

		d := document{copyNode(root)}

		if !isMapping(d.Node) {
			return nil, fmt.Errorf("line %d: a document must have keys and values", root.Line)
		}

		if all.index(d) >= 0 {
			return nil, fmt.Errorf("line %d: there is a document %s already", root.Line, d)
		}

		all = append(all, d)
	}
}

// documentOf writes out a document that the machinery knows.
func documentOf(typed configdoc.Document) (document, error) {
	text, err := yaml.Marshal(typed)
	if err != nil {
		return document{}, err
	}

	var node yaml.Node

	if err = yaml.Unmarshal(text, &node); err != nil {
		return document{}, err
	}

	return document{copyNode(node.Content[0])}, nil
}

func (d document) kind() string {
	if kind := textAt(d.Node, "kind"); kind != "" {
		return kind
	}

	return v1alpha1.Version
}

func (d document) name() string { return textAt(d.Node, "name") }

func (d document) String() string {
	if d.name() == "" {
		return d.kind()
	}

	return d.kind() + "/" + d.name()
}

// isIdentified tells whether Talos could tell the document's type.
func (d document) isIdentified() bool {
	if textAt(d.Node, "kind") != "" {
		return d.kind() != v1alpha1.Version && textAt(d.Node, "apiVersion") != ""
	}

	return slices.ContainsFunc([]string{"machine", "cluster", "debug", "persist"}, func(key string) bool { return getKey(d.Node, key) != nil })
}

// header returns a document that has only what identifies this one.
func (d document) header() document {
	header := document{newMapping()}

	for _, key := range []string{"apiVersion", "kind", "name"} {
		if value := getKey(d.Node, key); value != nil && d.kind() != v1alpha1.Version {
			setKey(header.Node, key, value)
		}
	}

	return header
}

// load has the machinery load the document, as a part of a patch.
func (d document) load() ([]configdoc.Document, error) {
	probe := copyNode(d.Node)

	// The loader recognises a document without a kind by one of its keys.
	if d.kind() == v1alpha1.Version && getKey(probe, "debug") == nil {
		setKey(probe, "debug", newNull())
	}

	text, err := yaml.Marshal(probe)
	if err != nil {
		return nil, err
	}

	loaded, err := configloader.NewFromBytes(text, configloader.WithAllowPatchDelete())
	if err != nil {
		return nil, err
	}

	return loaded.Documents(), nil
}

func (d document) loads() bool {
	_, err := d.load()

	return err == nil
}

// decode reads the keys that the machinery knows. It returns nil for a kind that the machinery lacks.
func (d document) decode() (configdoc.Document, error) {
	header := d.header()
	deleteKey(header.Node, "name")

	blank, err := header.load()
	if err != nil {
		return nil, nil //nolint:nilerr,nilnil // the loader has no other way to tell that it lacks a kind
	}

	if err = d.Decode(blank[0]); err != nil {
		return nil, fmt.Errorf("%s: %s", d, WithoutValues(err.Error()))
	}

	return blank[0], nil
}

// split parts a document into the keys that the machinery knows, and the others. A list stays whole.
func (d document) split() (known, unknown *yaml.Node) {
	kind := d.header()
	deleteKey(kind.Node, "name")

	switch {
	case d.loads():
		return d.Node, nil
	case !kind.loads():
		return nil, d.Node
	}

	return splitMapping(d.Node, func(part *yaml.Node) bool {
		probe := d.header()
		probe.Content = append(probe.Content, part.Content...)

		return sameNode(getKey(d.header().Node, part.Content[0].Value), part.Content[1]) || probe.loads()
	})
}

func splitMapping(node *yaml.Node, loads func(*yaml.Node) bool) (known, unknown *yaml.Node) {
	add := func(to **yaml.Node, key string, value *yaml.Node) {
		if value == nil {
			return
		}

		if *to == nil {
			*to = newMapping()
		}

		setKey(*to, key, value)
	}

	for key, value := range entries(node) {
		loadsWith := func(value *yaml.Node) bool {
			return loads(&yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{newText(key), value}})
		}

		switch {
		case loadsWith(value):
			add(&known, key, value)
		case !loadsWith(newNull()), slices.ContainsFunc(items(value), isMapping):
			add(&unknown, key, value)
		case isMapping(value) && len(value.Content) > 0:
			innerKnown, innerUnknown := splitMapping(value, loadsWith)

			add(&known, key, innerKnown)
			add(&unknown, key, innerUnknown)
		default:
			add(&known, key, value) // a wrong value, which the machinery will name
		}
	}

	return known, unknown
}

// index finds the document of the same kind and name.
func (all documents) index(d document) int {
	return slices.IndexFunc(all, func(other document) bool { return other.kind() == d.kind() && other.name() == d.name() })
}

// ofKind returns the first document of a kind, or nil.
func (all documents) ofKind(kind string) *yaml.Node {
	if i := slices.IndexFunc(all, func(d document) bool { return d.kind() == kind }); i >= 0 {
		return all[i].Node
	}

	return nil
}

func (all documents) clone() documents {
	cloned := make(documents, len(all))
	for i, d := range all {
		cloned[i] = document{copyNode(d.Node)}
	}

	return cloned
}

func (all documents) encode() ([]byte, error) {
	texts := make([][]byte, len(all))

	for i, d := range all {
		var err error

		if texts[i], err = yaml.Marshal(d.Node); err != nil {
			return nil, fmt.Errorf("encoding %s: %w", d, err)
		}
	}

	return bytes.Join(texts, []byte("---\n")), nil
}
