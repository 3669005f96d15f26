// Package limit has the bounds on what a client may send or hold. docs/reference/limits.md states them.
package limit

// Sizes, in bytes.
const (
	// Text bounds a template's file, a patch, a manifest and a health check.
	Text = 8 << 20
	// Template bounds all of a template's texts together, so that they fit into one message.
	Template = 24 << 20
	// Spec bounds each form of a resource's spec on the wire, which may have a text both plain and compressed.
	Spec = 2 * Text
	// Metadata bounds a resource's labels and annotations together.
	Metadata = 1 << 20
	// Annotation bounds the value of one annotation.
	Annotation = 64 << 10
	// ID bounds a resource's ID.
	ID = 512
	// Body bounds an HTTP request, which has a template's texts in base64.
	Body = 48 << 20
	// Expression bounds a disk selector.
	Expression = 32 << 10
	// AliasText bounds the text that aliases add to a YAML stream.
	AliasText = Template
)

// Counts.
const (
	// Resources bounds the resources of a template.
	Resources = 50_000
	// Nesting bounds the lists and mappings around a YAML value.
	Nesting = 200
	// MappingKeys bounds one YAML mapping. The decoder compares each of its keys with all the others.
	MappingKeys = 10_000
	// AliasValues bounds the values that aliases add to a YAML stream.
	AliasValues = 1_000_000
	// ExpressionCost bounds CEL's estimate of the steps that a selector takes for one disk.
	ExpressionCost = 250_000
	// Watches bounds the open watches of one key.
	Watches = 1000
	// SignIns bounds the unused sign-in codes of one key.
	SignIns = 100
	// Records bounds those of one reply.
	Records = 1000
	// AuditEntries bounds the audit log's entries that are not refusals, and AuditRefusals the rest.
	AuditEntries  = 10_000
	AuditRefusals = 2000
)
