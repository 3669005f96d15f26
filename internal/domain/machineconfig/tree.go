package machineconfig

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// The functions of this file edit YAML as it was written. By way of Go values, a text such as 1.30 would become 1.3.

func newMapping() *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode, Tag: "!!map"} }

func newText(value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
}

func newNull() *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Value: "null"} }

func isMapping(node *yaml.Node) bool { return node != nil && node.Kind == yaml.MappingNode }

func isList(node *yaml.Node) bool { return node != nil && node.Kind == yaml.SequenceNode }

func isNull(node *yaml.Node) bool { return node == nil || node.ShortTag() == "!!null" }

// copyNode fills in aliases, and leaves out anchors and comments.
func copyNode(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return copyNode(node.Alias)
	}

	copied := &yaml.Node{Kind: node.Kind, Style: node.Style, Tag: node.Tag, Value: node.Value}
	for _, child := range node.Content {
		copied.Content = append(copied.Content, copyNode(child))
	}

	return copied
}

func sameNode(a, b *yaml.Node) bool {
	return a != nil && b != nil && a.Kind == b.Kind && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, sameNode)
}

// entries iterates over a mapping. Any other node has none.
func entries(node *yaml.Node) func(yield func(string, *yaml.Node) bool) {
	return func(yield func(string, *yaml.Node) bool) {
		for i := 0; isMapping(node) && i+1 < len(node.Content); i += 2 {
			if !yield(node.Content[i].Value, node.Content[i+1]) {
				return
			}
		}
	}
}

func items(node *yaml.Node) []*yaml.Node {
	if !isList(node) {
		return nil
	}

	return node.Content
}

func indexOfKey(node *yaml.Node, key string) int {
	for i := 0; isMapping(node) && i+1 < len(node.Content); i += 2 {
		if node.Content[i].Value == key {
			return i
		}
	}

	return -1
}

func getKey(node *yaml.Node, key string) *yaml.Node {
	if i := indexOfKey(node, key); i >= 0 {
		return node.Content[i+1]
	}

	return nil
}

func setKey(node *yaml.Node, key string, value *yaml.Node) {
	if i := indexOfKey(node, key); i >= 0 {
		node.Content[i+1] = value

		return
	}

	node.Content = append(node.Content, newText(key), value)
}

func deleteKey(node *yaml.Node, key string) {
	if i := indexOfKey(node, key); i >= 0 {
		node.Content = slices.Delete(node.Content, i, i+2)
	}
}

// getPath follows keys that are joined by dots.
func getPath(node *yaml.Node, path string) *yaml.Node {
	for key := range strings.SplitSeq(path, ".") {
		node = getKey(node, key)
	}

	return node
}

func textAt(node *yaml.Node, path string) string {
	if node = getPath(node, path); isNull(node) {
		return ""
	}

	return node.Value
}

func setPath(node *yaml.Node, path string, value *yaml.Node) {
	key, rest, nested := strings.Cut(path, ".")
	if !nested {
		setKey(node, key, value)

		return
	}

	if !isMapping(getKey(node, key)) {
		setKey(node, key, newMapping())
	}

	setPath(getKey(node, key), rest, value)
}

// applyChange does to a mapping what turned before into after. Keys that neither of those has stay.
func applyChange(target, before, after *yaml.Node) {
	for key := range entries(before) {
		if getKey(after, key) == nil {
			deleteKey(target, key)
		}
	}

	for key, value := range entries(after) {
		old, present := getKey(before, key), getKey(target, key)

		switch {
		case sameNode(old, value):
		case isMapping(value):
			if !isMapping(present) {
				present = newMapping()
				setKey(target, key, present)
			}

			applyChange(present, old, value)
		case isList(present) && isList(old) && len(old.Content) == len(present.Content) && startsWith(items(value), old.Content):
			present.Content = append(present.Content, items(value)[len(old.Content):]...)
		default:
			setKey(target, key, value)
		}
	}
}

func startsWith(list, prefix []*yaml.Node) bool {
	return len(prefix) > 0 && len(list) >= len(prefix) && slices.EqualFunc(list[:len(prefix)], prefix, sameNode)
}

func isDeletion(node *yaml.Node) bool { return textAt(node, "$patch") == "delete" }

// mergeMapping patches as Talos does where a field has no rule of its own: mappings are merged, lists are appended
// to, other values are replaced, and `$patch: delete` removes a key or an item.
func mergeMapping(target, patch *yaml.Node) {
	for key, value := range entries(patch) {
		present := getKey(target, key)

		switch {
		case isDeletion(value):
			deleteKey(target, key)
		case isNull(value) && present != nil:
		case isMapping(value):
			if !isMapping(present) {
				present = newMapping()
				setKey(target, key, present)
			}

			mergeMapping(present, value)
		case isList(value):
			setKey(target, key, &yaml.Node{Kind: yaml.SequenceNode, Tag: "!!seq", Content: mergeItems(items(present), value.Content)})
		default:
			setKey(target, key, value)
		}
	}
}

func mergeItems(list, patch []*yaml.Node) []*yaml.Node {
	for _, item := range patch {
		if !isDeletion(item) {
			list = append(list, item)

			continue
		}

		for key, value := range entries(item) {
			if key != "$patch" {
				list = slices.DeleteFunc(list, func(old *yaml.Node) bool { return sameNode(getKey(old, key), value) })

				break
			}
		}
	}

	return list
}
