//go:build linux && (qemu || disktools)

package main

import (
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

// tool finds a program, also in the folders that are not on an ordinary user's PATH.
func tool(t *testing.T, name string) string {
	t.Helper()

	for _, candidate := range []string{name, "/usr/sbin/" + name, "/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}

	require.FailNow(t, name+" is not installed; docs/development/testing.md lists the packages that these tests need")

	return ""
}
