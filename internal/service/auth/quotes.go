package auth

import (
	"regexp"
	"strings"

	"google.golang.org/protobuf/proto"
	protoreflect "google.golang.org/protobuf/reflect/protoreflect"

	"cleanslate.dev/cleanslate/api/omnipb"
	"cleanslate.dev/cleanslate/api/pb"
)

// A wait quotes another program's error after one of these openings. The first is an error that nobody foresaw, so it
// may quote anything. The second quotes a declaration if its way out is to correct one.
const (
	unforeseen = "this to succeed: "
	toBeMended = "this to be mended: "
	// A notification has a wait's way out after this.
	wayOutMark = "; way out: "
)

var (
	declaration = regexp.MustCompile(`(?i)patch|manifest|kernel ?arg`)
	// inImage is a schematic's ID as part of an installer's name.
	inImage = regexp.MustCompile(`/[0-9a-f]{64}:`)
)

// hideQuotes cuts from a message's own texts the errors that may quote a patch, a manifest or a Job.
func hideQuotes(message proto.Message) {
	switch m := message.(type) {
	case *pb.Blocker:
		m.WaitsFor, m.WayOut = unquoted(m.WaitsFor, m.WayOut), withoutSchematic(m.WayOut)

		return
	case *omnipb.NotificationSpec:
		if i := strings.LastIndex(m.Body, wayOutMark); i >= 0 {
			m.Body = unquoted(m.Body[:i], m.Body[i:]) + withoutSchematic(m.Body[i:])

			return
		}
	}

	// An outcome or a note may repeat a wait, without its way out.
	fields := message.ProtoReflect()

	fields.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.Kind() != protoreflect.StringKind:
		case field.IsList():
			for i := range value.List().Len() {
				value.List().Set(i, cutValue(value.List().Get(i)))
			}
		default:
			fields.Set(field, cutValue(value))
		}

		return true
	})
}

func unquoted(waitsFor, wayOut string) string {
	if declaration.MatchString(wayOut) {
		waitsFor = cutAfter(waitsFor, toBeMended)
	}

	return withoutSchematic(cutAfter(waitsFor, unforeseen))
}

func withoutSchematic(text string) string {
	return inImage.ReplaceAllLiteralString(text, "/"+Hidden+":")
}

func cutValue(text protoreflect.Value) protoreflect.Value {
	return protoreflect.ValueOfString(withoutSchematic(cutAfter(cutAfter(text.String(), toBeMended), unforeseen)))
}

func cutAfter(text, opening string) string {
	if before, _, found := strings.Cut(text, opening); found {
		return before + opening + Hidden
	}

	return text
}
