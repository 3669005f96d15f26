// Package realtalos runs the built programs, as a user would, against real Talos machines in QEMU. `make test-talos` runs it.
package realtalos
