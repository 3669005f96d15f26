package server

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/disk"
)

func TestARebindErasesAtOnceOnlyIfItsDryRunSaidSo(t *testing.T) {
	t.Parallel()

	chosen := &pb.DiskIdentity{Serial: "A"}
	occasions := []string{"", onJoining, inTeardown}

	for _, whenShown := range occasions {
		shown, err := checkShown(&pb.RebindDiskRequest{DryRun: true}, whenShown, chosen)
		assert.Equal(t, whenShown != "", err == nil && shown != "")

		for _, now := range occasions {
			_, err = checkShown(&pb.RebindDiskRequest{ExpectContent: shown}, now, chosen)
			assert.Equal(t, whenShown == now, err == nil, "shown as a wipe: %q, and now: %q", whenShown, now)
		}
	}
}

func TestConsentToAWipeOnJoiningIsForTheDiskThatWasShown(t *testing.T) {
	t.Parallel()

	shown, err := checkShown(&pb.RebindDiskRequest{DryRun: true}, onJoining, &pb.DiskIdentity{Serial: "A"})
	require.NoError(t, err)

	_, err = checkShown(&pb.RebindDiskRequest{ExpectContent: shown}, onJoining, &pb.DiskIdentity{Serial: "B"})
	assert.ErrorContains(t, err, "serial B")
}

func TestARebindByPathNeedsTheIdentityThatWasShown(t *testing.T) {
	t.Parallel()

	chosen := &pb.DiskIdentity{Serial: "A"}
	check := func(request *pb.RebindDiskRequest) error {
		_, err := checkShown(request, "", chosen)

		return err
	}

	require.ErrorContains(t, check(&pb.RebindDiskRequest{Path: "/dev/sdb"}), "/dev/sdb may be another disk")
	assert.NoError(t, check(&pb.RebindDiskRequest{Path: "/dev/sdb", DryRun: true}))
	assert.NoError(t, check(&pb.RebindDiskRequest{Path: "/dev/sdb", Expect: chosen}))
	assert.NoError(t, check(&pb.RebindDiskRequest{Serial: "A"}))
}

func TestOnlyTheVeryDiskThatAPlanListsForAWipeNeedsNoNewConsent(t *testing.T) {
	t.Parallel()

	named := func(name, wwid string, size uint64) *pb.Disk {
		return &pb.Disk{Name: name, Wwid: wwid, Size: size, BusPath: "/pci0/" + name, Transport: "sata"}
	}
	one, weak := named("sdb", "naa.5000c500a1b2c3d4", 64), named("sdb", "", 64)

	for name, c := range map[string]struct {
		bound      *pb.Disk
		now        []*pb.Disk
		writtenOff string
		planned    bool
	}{
		"the same":            {bound: one, now: []*pb.Disk{one}, planned: true},
		"written off":         {bound: one, now: []*pb.Disk{one}, writtenOff: "admin"},
		"another":             {bound: one, now: []*pb.Disk{named("sdb", "naa.5000c500a1b2c3d5", 64)}},
		"grown":               {bound: one, now: []*pb.Disk{named("sdb", one.Wwid, 128)}},
		"with one more name":  {bound: one, now: []*pb.Disk{one, named("sdc", one.Wwid, 64)}},
		"known by slot alone": {bound: weak, now: []*pb.Disk{weak}},
	} {
		drives := disk.Group(c.now)
		require.Len(t, drives, 1, name)

		stored := &pb.OwnedDiskSpec{Identity: disk.IdentityOf(c.bound), Names: 1, WrittenOffBy: c.writtenOff}
		assert.Equal(t, c.planned, isSurelyPlanned(stored, drives[0]), name)
	}
}
