package intern_test

import (
	"slices"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"

	"cleanslate.dev/cleanslate/internal/infra/intern"
)

func TestEqualStringsComeToShareTheirMemory(t *testing.T) {
	first, second := strings.Repeat("a", 40), strings.Repeat("a", 40)
	intern.Strings(&first, &second)

	assert.Same(t, unsafe.StringData(first), unsafe.StringData(second))
	assert.Equal(t, strings.Repeat("a", 40), second)
}

func TestAValueIsNeverReplacedByAnotherOfTheSameHash(t *testing.T) {
	var table intern.Table[[]int]

	for _, value := range [][]int{{1}, {2}, {2}, {1}, nil} {
		assert.Equal(t, value, table.Get(value, 7, slices.Equal))
	}
}
