package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/cosi-project/runtime/pkg/resource/meta"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/dustin/go-humanize/english"
	"github.com/siderolabs/gen/xslices"

	"cleanslate.dev/cleanslate/internal/state/query"
)

// findType looks a resource type up by any of its names.
func findType(ctx context.Context, st state.State, name string) (*meta.ResourceDefinitionSpec, error) {
	definitions, err := query.List[*meta.ResourceDefinition](ctx, st)
	if err != nil {
		return nil, err
	}

	var (
		names, matches []string
		found          *meta.ResourceDefinitionSpec
	)

	for _, definition := range definitions {
		spec := definition.TypedSpec()
		short, _, _ := strings.Cut(definition.Metadata().ID(), ".")
		names = append(names, short)

		if slices.ContainsFunc(append(spec.AllAliases, spec.Type), func(alias string) bool { return strings.EqualFold(alias, name) }) {
			found, matches = spec, append(matches, short)
		}
	}

	switch near := nearest(name, names); {
	case len(matches) == 1:
		return found, nil
	case len(matches) > 1:
		return nil, fmt.Errorf("type %q is ambiguous; say %s", name, strings.Join(matches, " or "))
	case len(near) > 0:
		return nil, notFound("type %q not found; did you mean %s? `cleanslate get resourcedefinitions` lists all", name, english.WordSeries(near, "or"))
	default:
		return nil, notFound("type %q not found; `cleanslate get resourcedefinitions` lists all", name)
	}
}

// nearest returns the few names that a text is a part of or a typo for, the likeliest first.
func nearest(text string, names []string) []string {
	const most, typos = 4, 2

	text = strings.ToLower(text)
	stem := strings.TrimSuffix(text, "s")

	near := xslices.Filter(names, func(name string) bool {
		return (len(stem) > typos && strings.Contains(name, stem)) || min(distance(text, name), distance(text+"s", name)) <= typos
	})
	slices.SortStableFunc(near, func(a, b string) int { return cmp.Compare(distance(text, a), distance(text, b)) })

	return near[:min(len(near), most)]
}

// distance is Levenshtein's.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}

	for i := range len(a) {
		diagonal := row[0]
		row[0]++

		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}

			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}

	return row[len(b)]
}
