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
