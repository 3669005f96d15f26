// Package conformance states what cleanslate assumes of Talos, as tests that run unchanged against the lab and against real
// Talos. `make test` runs them against the one, and `make test-talos` against the other.
package conformance
