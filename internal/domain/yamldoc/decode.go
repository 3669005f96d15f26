package yamldoc

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// Decode reads a node into a T, and refuses any key that T lacks.
func Decode[T any](node Node) (T, error) {
	var value T

	if node.IsNull() {
		return value, nil
	}

	decodeErr := node.yaml.Decode(&value)

	var located *yaml.LoadError

	if decodeErr != nil && !errors.As(decodeErr, &located) {
		return value, node.Errorf("%s", strings.TrimPrefix(decodeErr.Error(), "yaml: "))
	}

	if err := checkShape(node, reflect.TypeFor[T]()); err != nil {
		return value, err
	}

	if located != nil {
		return value, &Error{Line: located.Line, Message: located.Err.Error()}
	}

	return value, nil
}

// checkShape words the common mistakes in the user's terms, where the decoder would name Go types.
func checkShape(node Node, typ reflect.Type) error {
	if node.IsNull() || typ == reflect.TypeFor[yaml.Node]() {
		return nil
	}

	switch typ.Kind() {
	case reflect.Pointer:
		return checkShape(node, typ.Elem())
	case reflect.Struct, reflect.Map:
		return checkMapping(node, typ)
	case reflect.Slice:
		if node.yaml.Kind != yaml.SequenceNode {
			return node.Errorf("expected a list, whose items start with a dash")
		}

		for i := range node.yaml.Content {
			if err := checkShape(node.Item(i), typ.Elem()); err != nil {
				return err
			}
		}
	default:
		if node.yaml.Kind != yaml.ScalarNode {
			return node.Errorf(`expected one value; to give several lines of text, put "|" after the colon`)
		}

		// YAML would drop the word as a tag, and leave an expression that means something else.
		if tag := node.yaml.Tag; strings.HasPrefix(tag, "!") && !strings.HasPrefix(tag, "!!") {
			return node.Errorf(`a value that starts with "!" needs quotes`)
		}
	}

	return nil
}

func checkMapping(node Node, typ reflect.Type) error {
	if node.yaml.Kind != yaml.MappingNode {
		return node.Errorf("expected keys and values")
	}

	for i := 0; i < len(node.yaml.Content); i += 2 {
		key := node.yaml.Content[i]
		value := wrap(node.yaml.Content[i+1], key.Line)

		valueType, err := typeOfKey(key, value, typ)
		if err != nil {
			return err
		}

		if err = checkShape(value, valueType); err != nil {
			return err
		}
	}

	return nil
}

func typeOfKey(key *yaml.Node, value Node, typ reflect.Type) (reflect.Type, error) {
	switch {
	case key.ShortTag() == "!!merge" && value.yaml.Kind == yaml.SequenceNode:
		return reflect.SliceOf(typ), nil
	case key.ShortTag() == "!!merge":
		return typ, nil
	case typ.Kind() == reflect.Map:
		return typ.Elem(), nil
	}

	known := keysOf(typ)
	if field, ok := known[key.Value]; ok {
		return field, nil
	}

	return nil, value.Errorf("unknown key %q; the keys here are %s", key.Value, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
}

func keysOf(typ reflect.Type) map[string]reflect.Type {
	keys := map[string]reflect.Type{}

	for field := range typ.Fields() {
		switch tag := strings.TrimSuffix(field.Tag.Get("yaml"), ",omitempty"); tag {
		case "", "-":
		case ",inline":
			maps.Copy(keys, keysOf(field.Type))
		default:
			keys[tag] = field.Type
		}
	}

	return keys
}
