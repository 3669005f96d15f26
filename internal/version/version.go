// Package version names the build.
package version

import (
	"cmp"
	"runtime/debug"
)

// linked is set by `make dist`.
var linked string

// String returns the release's name, or else what Go made of the checkout's tag and commit.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(linked, info.Main.Version)
	}

	return linked
}
