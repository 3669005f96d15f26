package salvage_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/wipe/fault"
	"cleanslate.dev/cleanslate/internal/wipe/salvage"
	"cleanslate.dev/cleanslate/internal/wipe/scan"
)

const sector, miB, chunk = 512, 1 << 20, 256 << 20

// disk fails on its bad ranges, and its clock moves only then.
type disk struct {
	bad, done []scan.Range
	delay     time.Duration
	now       time.Time
	failures  int
}

func (d *disk) transfer(r scan.Range) error {
	for _, bad := range d.bad {
		if at := max(bad.Offset, r.Offset); at < min(bad.End(), r.End()) {
			if at > r.Offset {
				d.done = append(d.done, scan.Range{Offset: r.Offset, Length: at - r.Offset})
			}

			d.now = d.now.Add(d.delay)
			d.failures++

			return fault.Medium(at, "bad at %d", at)
		}
	}

	d.done = append(d.done, r)

	return nil
}

func (d *disk) walk(t *testing.T, size int64) (damage salvage.Damage) {
	t.Helper()

	w := salvage.Walker{Sector: sector, Budget: &salvage.Budget{Limit: time.Hour, Now: func() time.Time { return d.now }}}

	for offset := int64(0); offset < size; offset += chunk {
		more, err := w.Walk(scan.Range{Offset: offset, Length: min(chunk, size-offset)}, d.transfer)
		require.NoError(t, err)
		damage.Add(more)
	}

	require.Empty(t, scan.Subtract(scan.Subtract([]scan.Range{{Length: size}}, scan.Merge(d.done)), damage.Ranges), "neither done nor listed")

	return damage
}

func TestExactlyTheBadSectorsAreListed(t *testing.T) {
	const size = 8*chunk + 77

	for name, bad := range map[string][]scan.Range{
		"none":                   nil,
		"the first and the last": {{Length: sector}, {Offset: 8 * chunk, Length: 77}},
		"a good one between two": {{Offset: 4096, Length: 3 * sector}, {Offset: 4096 + 4*sector, Length: sector}},
		"across two chunks":      {{Offset: chunk - sector, Length: 2 * sector}},
		"a long run":             {{Offset: miB, Length: 3*chunk + 5*sector}, {Offset: 7 * chunk, Length: sector}},
	} {
		for _, delay := range []time.Duration{0, 10 * time.Second} {
			d := &disk{bad: bad, delay: delay}
			damage := d.walk(t, size)
			require.Equal(t, bad, damage.Ranges, name)
			require.False(t, damage.GaveUp, name)
			require.Less(t, d.failures, 2200, name)
		}
	}
}

func TestADeadDiskTakesBoundedTimeAndIsListedWhole(t *testing.T) {
	whole := []scan.Range{{Length: 16 << 40}}

	slow := &disk{bad: whole, delay: 30 * time.Second}
	damage := slow.walk(t, whole[0].Length)
	require.Equal(t, whole, damage.Ranges)
	require.True(t, damage.GaveUp)
	require.Equal(t, time.Hour, slow.now.Sub(time.Time{}))

	fast := &disk{bad: whole}
	require.Equal(t, whole, fast.walk(t, whole[0].Length).Ranges)
	require.Less(t, fast.failures, 70_000)
}

func TestALongListIsShortenedWithoutLosingABadSector(t *testing.T) {
	d := &disk{}
	for i := range int64(1000) {
		d.bad = append(d.bad, scan.Range{Offset: i * (i + 2) * sector, Length: sector})
	}

	damage := d.walk(t, 2*chunk)
	require.Len(t, damage.Ranges, salvage.MaxRanges)
	require.Empty(t, scan.Subtract(d.bad, damage.Ranges))
}

func TestAnInterruptionIsNoBadSector(t *testing.T) {
	w := salvage.Walker{Sector: sector, Budget: &salvage.Budget{Limit: time.Hour, Now: time.Now}}

	_, err := w.Walk(scan.Range{Length: miB}, func(scan.Range) error { return context.Canceled })
	require.ErrorIs(t, err, context.Canceled)
}
