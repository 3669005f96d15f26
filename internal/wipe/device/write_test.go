//go:build linux

package device

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/unix"

	"cleanslate.dev/cleanslate/internal/wipe/event"
	"cleanslate.dev/cleanslate/internal/wipe/fault"
)

func TestAWriteThatTheKernelRefusesIsNoBadSector(t *testing.T) {
	assert.Equal(t, event.CauseBusy, fault.Describe(writeFault(4096, unix.EBUSY)).Cause)
	assert.Equal(t, event.CauseMedium, fault.Describe(writeFault(4096, unix.EIO)).Cause)
}
