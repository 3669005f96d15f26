//go:build simulation

package simulation

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var withFaults = flag.Bool("planted", false, "the product was built with `sim-overlay -faults`")

// Each fault is sought in the scenario that is about it, from the first seed on.
func TestEachPlantedFaultIsFound(t *testing.T) {
	if !*withFaults {
		t.Skip("it needs -planted, and the overlay of `sim-overlay -faults`")
	}

	const tries = 60

	for _, planted := range []struct{ fault, scenario, shows string }{
		{"skip-identity-check", "swapped disk", wrongWrite},
		{"act-before-intent", "deletion", noIntent},
		{"trust-lost-reply", "deletion", falseDone},
		{"trust-accepted-reset", "deletion", falseDone},
		{"rebind-after-reset", "disk wiped again", falseDone},
		{"ignore-marks", "old copy of the state", wrongWrite},
		{"forget-slots", "change of configuration", outOfTurn},
	} {
		t.Run(planted.fault, func(t *testing.T) {
			for seed, tried := *firstSeed, 0; tried < tries; seed++ {
				if scenarioOf(seed).name != planted.scenario {
					continue
				}

				tried++

				t.Setenv("SIMULATION_FAULT", planted.fault)

				found := run(t, seed).violations
				if i := slices.IndexFunc(found, func(text string) bool { return strings.HasPrefix(text, planted.shows) }); i >= 0 {
					fmt.Printf("%s is found by seed %d, on try %d: %s\n", planted.fault, seed, tried, found[i])

					t.Setenv("SIMULATION_FAULT", "")
					require.Empty(t, run(t, seed).violations, "without the fault")

					return
				}
			}

			t.Fatalf("%d schedules have not found it", tries)
		})
	}
}
