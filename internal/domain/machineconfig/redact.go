package machineconfig

import (
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

const unknownKeys = "unknown keys found during decoding:"

// quotedValue is how the YAML decoder shows a value of the wrong type.
var quotedValue = regexp.MustCompile("(?s)(!!\\w+) `.*?` (into|as)")

// WithoutValues takes the values, which may be secrets, out of the message of a configuration that did not load.
func WithoutValues(message string) string {
	message, listing, found := strings.Cut(message, unknownKeys)
	message = quotedValue.ReplaceAllString(message, "$1 $2")

	if !found {
		return strings.TrimSpace(message)
	}

	var node yaml.Node

	if yaml.Unmarshal([]byte(listing), &node) != nil || len(node.Content) == 0 {
		return message + "unknown keys"
	}

	return message + unknownKeys + " " + strings.Join(keyPaths(node.Content[0], ""), ", ")
}

func keyPaths(node *yaml.Node, prefix string) []string {
	var paths []string

	for key, value := range entries(node) {
		paths = append(paths, keyPaths(value, strings.TrimPrefix(prefix+"."+key, "."))...)
	}

	for _, item := range items(node) {
		paths = append(paths, keyPaths(item, prefix)...)
	}

	if len(paths) == 0 {
		return []string{prefix}
	}

	return slices.Compact(paths)
}
