package yamldoc

import (
	"go.yaml.in/yaml/v4"

	"cleanslate.dev/cleanslate/internal/domain/limit"
)

// extent is the size of a node with its aliases filled in.
type extent struct {
	values, text, nesting int
}

// gauge holds a stream to the limits. It visits each node once, however often aliases name it.
type gauge struct {
	anchors map[*yaml.Node]extent
	// aliased is what the aliases have added so far.
	aliased extent
}

func newGauge() *gauge { return &gauge{anchors: map[*yaml.Node]extent{}} }

// measure takes a node that lies within depth lists and mappings.
func (g *gauge) measure(node *yaml.Node, depth int) (extent, error) {
	size, at := extent{values: 1, text: len(node.Value)}, Node{line: node.Line}

	var err error

	switch node.Kind {
	case yaml.AliasNode:
		size, err = g.follow(node)
	case yaml.MappingNode, yaml.SequenceNode:
		size.nesting = 1
	default:
	}

	switch {
	case err != nil:
		return size, err
	case depth+size.nesting > limit.Nesting:
		return size, at.Errorf("lists and mappings are nested more than %d deep; flatten them, or give this part as text", limit.Nesting)
	case node.Kind == yaml.MappingNode && len(node.Content) > 2*limit.MappingKeys:
		return size, at.Errorf("this mapping has more than %d keys; split it", limit.MappingKeys)
	}

	for _, child := range node.Content {
		inner, err := g.measure(child, depth+1)
		if err != nil {
			return size, err
		}

		size = extent{values: size.values + inner.values, text: size.text + inner.text, nesting: max(size.nesting, inner.nesting+1)}
	}

	if node.Anchor != "" {
		g.anchors[node] = size
	}

	return size, nil
}

func (g *gauge) follow(alias *yaml.Node) (extent, error) {
	at := Node{line: alias.Line}

	size, complete := g.anchors[alias.Alias]
	if !complete {
		return size, at.Errorf("the alias *%s lies within its own anchor, and would never end; remove it", alias.Value)
	}

	g.aliased.values += size.values
	g.aliased.text += size.text

	if g.aliased.values > limit.AliasValues || g.aliased.text > limit.AliasText {
		return size, at.Errorf("with *%s, aliases add more than %d values or %d MiB of text; use fewer, or smaller anchors",
			alias.Value, limit.AliasValues, limit.AliasText>>20)
	}

	return size, nil
}
