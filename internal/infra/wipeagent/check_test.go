package wipeagent

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/wipe/event"
)

func TestOnlyADeniedDiskMakesAScanARefusal(t *testing.T) {
	drive := disk.Group([]*pb.Disk{{Name: "sdb", Serial: "B"}})[0]

	for name, c := range map[string]struct {
		event           event.Event
		refused, failed bool
	}{
		"scanned":           {event: event.Event{Scanned: &event.Scanned{}}},
		"may not be read":   {event: event.Event{Failed: &event.Failed{Cause: event.CauseDenied, Message: "permission denied"}}, refused: true},
		"may not write":     {event: event.Event{Scanned: &event.Scanned{Denied: "operation not permitted"}}, refused: true},
		"unreadable sector": {event: event.Event{Failed: &event.Failed{Cause: event.CauseMedium, Message: "input/output error"}}, failed: true},
		"a refusal's words": {event: event.Event{Failed: &event.Failed{Cause: event.CauseMedium, Message: "operation not permitted"}}, failed: true},
	} {
		err := asRefusal(scanFailure(drive, c.event))

		check := Outcome("boot", "v1.13.9", err)
		assert.Equal(t, c.refused, check.Refusal != "", name)
		assert.Equal(t, c.failed, check.Failure != "", name)

		check = Outcome("boot", "v1.13.9", ofMachine(err))
		assert.Equal(t, c.refused, check.Refusal != "", name)
		assert.Empty(t, check.Failure, "%s: the program has run, so it is not tried again in this boot", name)
	}

	assert.NotEmpty(t, Outcome("boot", "v1.13.9", ofMachine(errors.New("ended early"))).Failure)
}

func TestARefusalHoldsOnlyForTheTalosThatGaveIt(t *testing.T) {
	set, refusal := NewBuilds(t.TempDir()), &pb.AgentCheck{TalosVersion: "v1.13.9", Refusal: "permission denied"}

	_, err := set.For("v1.13.9", "riscv64", refusal)
	assert.ErrorContains(t, err, "it refuses to: permission denied")

	_, err = set.For("v1.14.0", "riscv64", refusal)
	assert.ErrorContains(t, err, "no build")
}
