// Package controllers lists the server's controllers, which come in a package for each stage.
package controllers

import (
	"slices"

	"github.com/cosi-project/runtime/pkg/controller"
	"github.com/cosi-project/runtime/pkg/controller/generic/destroy"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/siderolabs/gen/optional"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/inventory"
	"cleanslate.dev/cleanslate/controllers/provision"
	"cleanslate.dev/cleanslate/controllers/teardown"
	"cleanslate.dev/cleanslate/internal/fleet"
	"cleanslate.dev/cleanslate/internal/power"
	"cleanslate.dev/cleanslate/internal/program"
	"cleanslate.dev/cleanslate/internal/record"
)

// All returns every controller. They read through the guarded state, and Allocation declares things in it, as a client does.
func All(guarded state.State, programs *program.Set, signer *record.Signer, provider power.Provider, imageFactory string) []controller.QController {
	var all []controller.QController

	for _, c := range []*job.Controller{
		inventory.NewWatcher(),
		inventory.NewFollower(),
		inventory.NewLinks(),
		inventory.NewPower(provider),

		provision.NewIncarnation(),
		provision.NewAllocation(guarded),
		provision.NewMembership(),
		provision.NewBinding(programs),
		provision.NewConfig(imageFactory),
		provision.NewManifests(),
		provision.NewStatus(),

		teardown.NewConductor(programs),
		teardown.NewPowerOn(provider),
		teardown.NewFence(),
		teardown.NewHookRun(),
		teardown.NewNodeStep(),
		teardown.NewStorageFinalizer(),
		teardown.NewDiskRelease(programs),
		teardown.NewDiskWipe(programs, signer),
		teardown.NewMachineReset(provider),
		teardown.NewDebt(),
	} {
		all = append(all, c.ReadingFrom(guarded))
	}

	// A client that is interrupted never sends its final Destroy.
	for _, definition := range omni.Definitions() {
		if slices.Contains(fleet.Declared, definition.Type) || definition.Type == omni.LinkType {
			all = append(all, destroy.NewControllerForResource(definition, optional.None[uint]()))
		}
	}

	return all
}
