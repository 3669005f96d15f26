package yamldoc_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/domain/yamldoc"
)

func TestATabAsIndentIsNamed(t *testing.T) {
	for text, line := range map[string]int{
		"a:\n\tb: 1\n":                2,
		"a:\n  b: 1\n\tc: 2\n":        3,
		"a:\n  b: 1\n\n  \tc: 2\n":    4,
		"a:\n\t- b\n":                 2,
		"a: |\n\tb\n":                 2,
		"a: 1\n---\nb:\n\tc: \"d\"\n": 4,
	} {
		_, err := yamldoc.Parse([]byte(text))
		assert.EqualError(t, err, fmt.Sprintf("line %d: not valid YAML: the line is indented with a tab; indent it with spaces", line), text)
	}

	_, err := yamldoc.Parse([]byte("a: @b\nc: |\n  d\n  \te\n"))
	require.Error(t, err)
	assert.NotContains(t, err.Error(), "tab")
}
