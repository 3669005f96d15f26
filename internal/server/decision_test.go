package server

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"cleanslate.dev/cleanslate/api/pb"
)

func TestARebindErasesAtOnceOnlyIfItsDryRunSaidSo(t *testing.T) {
	t.Parallel()

	for _, whenShown := range []bool{false, true} {
		shown, err := checkShown(&pb.RebindDiskRequest{DryRun: true}, &pb.OwnedDiskSpec{WipeOnJoin: whenShown})
		assert.Equal(t, whenShown, err == nil && shown != "")

		for _, now := range []bool{false, true} {
			_, err = checkShown(&pb.RebindDiskRequest{ExpectContent: shown}, &pb.OwnedDiskSpec{WipeOnJoin: now})
			assert.Equal(t, whenShown == now, err == nil, "shown as a wipe: %t, and now: %t", whenShown, now)
		}
	}
}
