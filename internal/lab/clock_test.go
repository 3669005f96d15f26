package lab_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/lab"
)

func TestAClockOffsetIsWrittenAsADuration(t *testing.T) {
	spec, err := lab.ParseSpec([]byte("machines: [{uuid: 11111111-0000-4000-8000-000000000001, address: 127.0.1.1, clockOffset: -90m}]"))
	require.NoError(t, err)
	assert.Equal(t, -90*time.Minute, spec.Machines[0].ClockOffset)
}
