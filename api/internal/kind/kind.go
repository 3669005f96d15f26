// Package kind has what the declarations of all resource types share.
package kind

import (
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/meta"
	"github.com/cosi-project/runtime/pkg/resource/protobuf"
	"github.com/cosi-project/runtime/pkg/resource/typed"
)

// Define describes a resource type.
func Define(typ resource.Type, namespace resource.Namespace, columns ...meta.PrintColumn) meta.ResourceDefinitionSpec {
	return meta.ResourceDefinitionSpec{Type: typ, DefaultNamespace: namespace, PrintColumns: columns}
}

// Column describes a column of `get`, by its path in the YAML form of the spec.
func Column(name, path string) meta.PrintColumn {
	return meta.PrintColumn{Name: name, JSONPath: "{" + path + "}"}
}

// Metadata returns the metadata of a new resource of the type K.
func Metadata[K typed.Extension](id resource.ID) resource.Metadata {
	var k K

	definition := k.ResourceDefinition()

	return resource.NewMetadata(definition.DefaultNamespace, definition.Type, id, resource.VersionUndefined)
}

// Register lets COSI decode a type from the wire and the store, and returns its definition.
func Register[T any, R interface {
	protobuf.Res[T]
	typed.Extension
}](res R) meta.ResourceDefinitionSpec {
	definition := res.ResourceDefinition()

	if err := protobuf.RegisterResource[T](definition.Type, res); err != nil {
		panic(err)
	}

	return definition
}
