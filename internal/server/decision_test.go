package server

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/pb"
)

func TestARebindErasesAtOnceOnlyIfItsDryRunSaidSo(t *testing.T) {
	t.Parallel()

	chosen := &pb.DiskIdentity{Serial: "A"}

	for _, whenShown := range []bool{false, true} {
		shown, err := checkShown(&pb.RebindDiskRequest{DryRun: true}, &pb.OwnedDiskSpec{WipeOnJoin: whenShown}, chosen)
		assert.Equal(t, whenShown, err == nil && shown != "")

		for _, now := range []bool{false, true} {
			_, err = checkShown(&pb.RebindDiskRequest{ExpectContent: shown}, &pb.OwnedDiskSpec{WipeOnJoin: now}, chosen)
			assert.Equal(t, whenShown == now, err == nil, "shown as a wipe: %t, and now: %t", whenShown, now)
		}
	}
}

func TestConsentToAWipeOnJoiningIsForTheDiskThatWasShown(t *testing.T) {
	t.Parallel()

	joining := &pb.OwnedDiskSpec{WipeOnJoin: true}

	shown, err := checkShown(&pb.RebindDiskRequest{DryRun: true}, joining, &pb.DiskIdentity{Serial: "A"})
	require.NoError(t, err)

	_, err = checkShown(&pb.RebindDiskRequest{ExpectContent: shown}, joining, &pb.DiskIdentity{Serial: "B"})
	assert.ErrorContains(t, err, "serial B")
}

func TestARebindByPathNeedsTheIdentityThatWasShown(t *testing.T) {
	t.Parallel()

	chosen := &pb.DiskIdentity{Serial: "A"}
	check := func(request *pb.RebindDiskRequest) error {
		_, err := checkShown(request, &pb.OwnedDiskSpec{}, chosen)

		return err
	}

	require.ErrorContains(t, check(&pb.RebindDiskRequest{Path: "/dev/sdb"}), "/dev/sdb may be another disk")
	assert.NoError(t, check(&pb.RebindDiskRequest{Path: "/dev/sdb", DryRun: true}))
	assert.NoError(t, check(&pb.RebindDiskRequest{Path: "/dev/sdb", Expect: chosen}))
	assert.NoError(t, check(&pb.RebindDiskRequest{Serial: "A"}))
}
