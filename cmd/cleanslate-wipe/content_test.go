//go:build linux

package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/lab/story"
	"cleanslate.dev/cleanslate/internal/wipe/event"
)

func TestOneMemberOfAMirrorIsNotTakenForTheOther(t *testing.T) {
	t.Parallel()

	first, second := image(t, make([]byte, 8*miB)), image(t, make([]byte, 8*miB))
	story.WriteMirror(t, "data", first, second)

	fingerprint := wipe(t, "scan", first, second).scanned(t, first).Fingerprint
	require.NotEmpty(t, fingerprint)

	wipe(t, "quick", "--yes", second, "--expect", second+"=content="+fingerprint).failed(t, second, event.CauseIdentity, "another disk")
	wipe(t, "quick", "--yes", first, "--expect", first+"=content="+fingerprint).succeeded(t, first)
}
