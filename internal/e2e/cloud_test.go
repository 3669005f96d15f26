package e2e

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/util/wait"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/power/powertest"
	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/state/query"
)

func instanceOf(machine string) string { return "aws:///us-east-1a/i-" + machine[len(machine)-8:] }

// onEC2 has each machine so far say which instance it is.
func onEC2(o *lab.Options) {
	for i, machine := range o.Spec.Machines {
		o.Spec.Machines[i].ProviderID = instanceOf(machine.UUID)
	}
}

// cloud is the stand-in for EC2, with the lab's machines as its instances. The server reaches it through the real provider.
type cloud struct {
	power.Provider
	*powertest.EC2

	// deaf has the machines that only force stops.
	deaf     map[string]bool
	requests []string
	mu       sync.Mutex
}

func (c *cloud) note(request, id string) {
	c.mu.Lock()
	defer c.mu.Unlock()

	c.requests, c.deaf[id] = append(c.requests, request+" "+id), c.deaf[id] && request != "force"
}

func (c *cloud) Start(ctx context.Context, id string) error {
	c.note("start", id)

	return c.Provider.Start(ctx, id)
}

func (c *cloud) Stop(ctx context.Context, id string, force bool) error {
	c.note(map[bool]string{false: "stop", true: "force"}[force], id)

	return c.Provider.Stop(ctx, id, force)
}

func (c *cloud) Delete(ctx context.Context, id string) error {
	c.note("delete", id)

	return c.Provider.Delete(ctx, id)
}

// asked lists what the server has asked for a machine, without repeats.
func (c *cloud) asked(machine string) []string {
	c.mu.Lock()
	defer c.mu.Unlock()

	var verbs []string

	for _, request := range c.requests {
		var verb, id string

		if _, err := fmt.Sscan(request, &verb, &id); err == nil && id == instanceOf(machine) {
			verbs = append(verbs, verb)
		}
	}

	return slices.Compact(verbs)
}

func (c *cloud) ignoreRequests(machine string) {
	c.mu.Lock()
	defer c.mu.Unlock()

	c.deaf[instanceOf(machine)] = true
}

func (c *cloud) follow(r *rig, id string) {
	machine, instance := r.lab.Machine(id), instanceOf(id)

	c.mu.Lock()
	deaf := c.deaf[instance]
	c.mu.Unlock()

	switch state := c.State(instance); {
	case state == "pending":
		assert.NoError(r, machine.PowerOn(false))
		c.Move(instance, state, "running")
	case state == "running" && !machine.IsOn(), state == "stopping" && !deaf:
		assert.NoError(r, machine.PowerOff())
		c.Move(instance, state, "stopped")
	case state == "shutting-down":
		assert.NoError(r, machine.PowerOff())
		c.Move(instance, state, "terminated")
	}
}

// useCloud restarts the server with a provider.
func (r *rig) useCloud() *cloud {
	standIn := powertest.NewEC2(r)
	c := &cloud{Provider: standIn.Provider(), EC2: standIn, deaf: map[string]bool{}}

	var following sync.WaitGroup

	for _, machine := range r.spec.Machines {
		c.Set(powertest.EC2Region, instanceOf(machine.UUID), "running")
		c.SetAddress(instanceOf(machine.UUID), machine.Address)
		following.Go(func() {
			wait.UntilWithContext(r.Context(), func(context.Context) { c.follow(r, machine.UUID) }, 50*time.Millisecond)
		})
	}

	r.Cleanup(following.Wait)

	r.options.Provider = c
	r.restart()

	return c
}

// awaitPower returns who says so once a machine is in a state.
func (r *rig) awaitPower(id string, want pb.PowerState) (detail string) {
	r.Helper()

	st := r.liveState()

	r.eventually(func(c *assert.CollectT) {
		machine, err := query.Lookup(r.Context(), st, resources.NewMachine, id)
		assert.NoError(c, err)
		assert.Equal(c, want, machine.GetPower().GetState())

		detail = machine.GetPower().GetDetail()
	})

	return detail
}

func (r *rig) awaitNothingOwed() {
	r.Helper()
	r.eventually(func(c *assert.CollectT) { assert.Equal(c, "nothing is owed\n", r.ok("owed")) })
}

func machineIn(report *pb.TeardownReportSpec, id string) *pb.MachineReport {
	return report.Machines[slices.IndexFunc(report.Machines, func(m *pb.MachineReport) bool { return m.Id == id })]
}
