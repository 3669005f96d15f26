package cli

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/meta"
	"github.com/dustin/go-humanize"
	"github.com/siderolabs/gen/xslices"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/yamldoc"
)

// column is one of a table of resources.
type column struct {
	name string
	cell func(entry) string
	// optional is set if it is left out where all its cells are empty.
	optional bool
}

func columnsOf(definition *meta.ResourceDefinitionSpec) []column {
	columns := []column{
		{name: "ID", cell: func(e entry) string { return e.Metadata().ID() }},
		{name: "HOSTNAME", optional: true, cell: func(e entry) string { return e.machine.GetHostname() }},
	}

	if !slices.ContainsFunc(definition.PrintColumns, func(c meta.PrintColumn) bool { return c.Name == "Cluster" }) && definition.Type != omni.ClusterType {
		columns = append(columns, column{name: "CLUSTER", optional: true, cell: entry.cluster})
	}

	if definition.Type == resources.MachineType {
		columns = append(columns, column{name: "ROLE", optional: true, cell: func(e entry) string { return roleOf(e.machine) }})
	}

	columns = append(columns, column{name: "PHASE", optional: true, cell: func(e entry) string {
		if object.IsTearingDown(e) {
			return "tearing down"
		}

		return ""
	}})

	for _, declared := range definition.PrintColumns {
		path := strings.Trim(declared.JSONPath, "{.}")
		columns = append(columns, column{name: strings.ToUpper(declared.Name), cell: func(e entry) string { return cellAt(e.Resource, path) }})
	}

	if definition.Type == omni.MachineLabelsType {
		columns = append(columns, column{name: "LABELS", cell: func(e entry) string { return e.labels().String() }})
	}

	return columns
}

func printTable(w io.Writer, definition *meta.ResourceDefinitionSpec, entries []entry) {
	rows := make([][]string, len(entries)+1)

	for _, c := range columnsOf(definition) {
		cells := xslices.Map(entries, c.cell)
		if c.optional && cmp.Or(cells...) == "" {
			continue
		}

		for i, cell := range append([]string{c.name}, cells...) {
			rows[i] = append(rows[i], dash(cell))
		}
	}

	table(w, "", rows...)
}

// cellAt words the part of a resource's spec that lies at some keys, which are joined by dots.
func cellAt(res resource.Resource, path string) string {
	if spec, ok := res.Spec().(interface{ GetValue() proto.Message }); ok {
		return fieldAt(spec.GetValue().ProtoReflect(), path)
	}

	// COSI's own types are no protobuf messages.
	text, err := resourceYAML(res)
	if err != nil {
		return "?"
	}

	documents, err := yamldoc.Parse([]byte(text))
	if err != nil {
		return "?"
	}

	node := documents[0].Path("spec." + path)
	parts := []string{node.Text()}

	for i := 0; node.Item(i).Exists(); i++ {
		parts = append(parts, node.Item(i).Text())
	}

	return strings.TrimPrefix(strings.Join(parts, "; "), "; ")
}

func fieldAt(message protoreflect.Message, path string) string {
	key, rest, nested := strings.Cut(path, ".")

	for i, fields := 0, message.Descriptor().Fields(); i < fields.Len(); i++ {
		// omnictl's types have their keys in lower case.
		field := fields.Get(i)
		if !strings.EqualFold(field.JSONName(), key) {
			continue
		}

		value := message.Get(field)
		if nested {
			return fieldAt(value.Message(), rest)
		}

		if !field.IsList() {
			return describeValue(field, value)
		}

		parts := make([]string, value.List().Len())
		for j := range parts {
			parts[j] = describeValue(field, value.List().Get(j))
		}

		return strings.Join(parts, "; ")
	}

	return ""
}

func describeValue(field protoreflect.FieldDescriptor, value protoreflect.Value) string {
	switch {
	case field.Enum() != nil:
		return enumWord(field.Enum(), value.Enum())
	case field.Message() != nil:
		at, _ := value.Message().Interface().(*timestamppb.Timestamp)

		return formatTime(at, "")
	case field.Kind() == protoreflect.Uint64Kind && strings.HasSuffix(string(field.Name()), "size"):
		if value.Uint() == 0 {
			return ""
		}

		return humanize.IBytes(value.Uint())
	default:
		return value.String()
	}
}

// enumWord leaves out what the names of an enum share, which its first one shows.
func enumWord(enum protoreflect.EnumDescriptor, number protoreflect.EnumNumber) string {
	value, first := enum.Values().ByNumber(number), string(enum.Values().Get(0).Name())
	if value == nil {
		return "unknown"
	}

	if strings.HasSuffix(string(value.Name()), "_UNSPECIFIED") {
		return ""
	}

	return lowerWords(strings.TrimPrefix(string(value.Name()), first[:strings.LastIndex(first, "_")+1]))
}
