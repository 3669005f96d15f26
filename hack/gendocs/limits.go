package main

import (
	"strings"

	"github.com/dustin/go-humanize"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/internal/domain/limit"
)

func limits() string {
	size := func(bytes uint64) string { return strings.Replace(humanize.IBytes(bytes), ".0 ", " ", 1) }
	count := humanize.Comma

	return table([][]string{
		{"Of", "What", "Limit"},
		{"A template", "Its file, or a file that it names", size(limit.Text)},
		{"", "One patch, manifest or health check", size(limit.Text)},
		{"", "All patches, manifests and health checks together", size(limit.Template)},
		{"", "Resources", count(limit.Resources)},
		{"A resource", "One annotation", size(limit.Annotation)},
		{"", "All labels and annotations together", size(limit.Metadata)},
		{"", "Its ID", size(limit.ID)},
		{"YAML", "Depth of lists and mappings, with aliases filled in", count(limit.Nesting)},
		{"", "Keys of one mapping", count(limit.MappingKeys)},
		{"", "Values that aliases add", count(limit.AliasValues)},
		{"", "Text that aliases add", size(limit.AliasText)},
		{"A disk selector", "Length", size(limit.Expression)},
		{"", "Cost for one disk, in steps", count(limit.ExpressionCost)},
		{"A call", "A gRPC request, after decompression", size(client.MaxMessageSize)},
		{"", "The body of an HTTP request", size(limit.Body)},
		{"", "Records in one reply", count(limit.Records)},
		{"A key", "Open watches, over all its connections", count(limit.Watches)},
		{"", "Unused sign-in links", count(limit.SignIns)},
		{"The audit log", "Entries that are kept, refusals aside", count(limit.AuditEntries)},
		{"", "Refusals that are kept", count(limit.AuditRefusals)},
	}...)
}
