//go:build disktools

package scan_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/wipe/wipetest"
)

func realFormats() []wipetest.Format {
	return []wipetest.Format{
		wipetest.XFS(),
		wipetest.Ext("ext4", "-b", "4096"),
		wipetest.Btrfs(),
		wipetest.ZFS(),
		wipetest.BlueStore(),
		wipetest.DRBD("v09"),
		wipetest.LUKS("luks1"),
		wipetest.LUKS("luks2", "--luks2-metadata-size", "4m", "--luks2-keyslots-size", "1m"),
		wipetest.Swap(),
		wipetest.FAT("-F", "32"),
	}
}

func realPlacements() []wipetest.Placement {
	return []wipetest.Placement{
		on(1),
		on(1, wipetest.GPT(512)),
		on(1, wipetest.GPT(4096)),
		on(1, wipetest.MBRLogical()),
		on(1, wipetest.LVMLinear()),
		on(2, wipetest.MD("1.2", wipetest.RAID1)),
		on(2, wipetest.GPT(512), wipetest.LVMStriped()),
		on(2, wipetest.MBRLogical(), wipetest.MD("0.90", wipetest.RAID1), wipetest.LVMLinear()),
		on(2, wipetest.MD("1.0", wipetest.RAID0), wipetest.GPT(512)),
	}
}

// requireGone makes the containers again, and asks the tools about every volume on the way in.
func requireGone(t *testing.T, placement wipetest.Placement, disks []*wipetest.Image, survives wipetest.Judge) {
	t.Helper()

	path := placement.Make(t, disks, func(layer wipetest.Layer, v wipetest.Volume) {
		require.Empty(t, wipetest.Signatures(t, v.Export(t)), "beneath %s", layer.Name)
	}).Export(t)

	require.Empty(t, wipetest.Signatures(t, path))
	require.False(t, survives(t, path), "the format's own tool still finds it")
}

func requireWipes(t *testing.T, placement wipetest.Placement, format wipetest.Format) {
	t.Helper()

	disks := placement.Blank(format.Size)

	var confirmations []func()

	inside := placement.Make(t, disks, func(layer wipetest.Layer, v wipetest.Volume) {
		confirmations = append(confirmations, func() { require.Contains(t, wipetest.Signatures(t, v.Export(t)), layer.Type) })
	})
	survives := format.Make(t, inside)

	for _, confirm := range confirmations {
		confirm()
	}

	path := inside.Export(t)
	require.Contains(t, wipetest.Signatures(t, path), format.Type)
	require.True(t, survives(t, path), "the judge must see the format while it is there")

	requireResumable(t, disks, 1)

	maps := wipe(t, disks...)
	require.Contains(t, formats(maps...), format.Type)
	require.False(t, slices.ContainsFunc(formats(maps...), func(name string) bool { return name[len(name)-1] == '?' }), "%+v", maps[0].Found)

	for _, m := range maps {
		require.Less(t, bytesToZero(m), max(128*miB, format.Size/512), "more than the labels and a log")
	}

	requireScansBlank(t, disks...)
	requireGone(t, placement, disks, survives)
}

func TestEveryFormatIsGoneFromEveryPlacement(t *testing.T) {
	for _, format := range realFormats() {
		for _, placement := range realPlacements() {
			t.Run(format.Name+"/"+placement.Name(), func(t *testing.T) {
				t.Parallel()
				requireWipes(t, placement, format)
			})
		}
	}
}
