package e2e

import (
	"testing"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/object"
)

func TestALeavingMachinesInstanceIsNotDeletedByWhatIsDeclaredDuringItsHold(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")), withWorker(dataDisk("sdb", "B")))
	c := r.useCloud()
	r.ok("machine", "add", r.spec.Machines[1].Address, "--provider-id", instanceOf(worker))

	// The first has an instance and gets the policy later. The second has the policy, and gets its instance later.
	const policy = "removal: auto\nholds: [backup]"

	r.create(onCluster(r.template(ownB, overriding(secondWorker, "after: delete-instance")), teardownPolicy(policy)))

	shrunk := without(r.template(ownB), worker, secondWorker)
	assert.NotContains(t, r.ok("sync", "--yes", "-f", r.file(onCluster(shrunk, teardownPolicy(policy)))), "DELETE the instance")

	r.ok("sync", "-f", r.file(onCluster(shrunk, teardownPolicy(policy+"\nafter: delete-instance"))))
	r.ok("machine", "add", r.spec.Machines[2].Address, "--provider-id", instanceOf(secondWorker))
	r.ok("teardown", "release", "test", "backup")
	r.passKubernetes()

	assert.Equal(t, "running", c.State(instanceOf(worker)))
	assert.Contains(t, machineIn(r.awaitLeft(secondWorker), secondWorker).Outcome, "NOT deleted")
	assert.Empty(t, c.asked(worker))
	assert.Empty(t, c.asked(secondWorker))
}

func TestOnlyAnInstanceThatIsProvenToBeTheMachineIsDeleted(t *testing.T) {
	r := newRig(t, withWorker(), withWorker(), withWorker())
	c, third := r.useCloud(), uuidOf(3)
	elsewhere, unknown, misnamed := c.Launch(t), c.Launch(t), c.Launch(t)

	c.SetAddress(elsewhere, "192.0.2.7")
	c.SetAddress(misnamed, "192.0.2.8")

	add := []string{"machine", "add", r.spec.Machines[1].Address, "--provider-id"}
	assert.Contains(t, r.fails(append(add, elsewhere)...), "it has the addresses [192.0.2.7]")
	assert.Contains(t, r.fails(append(add, "openstack:///"+secondWorker)...), "SMBIOS UUID")
	assert.Contains(t, r.run(append(add, unknown)...).err, "nothing proves")

	// The first release took an instance that ran for the machine.
	r.offline(func(st state.State) {
		for machine, instance := range map[string]string{secondWorker: misnamed, third: instanceOf(third)} {
			_, err := safe.StateUpdateWithConflicts(t.Context(), st, resources.NewMachine(machine).Metadata(), func(m *resources.Machine) error {
				object.Spec(m).ProviderId, object.Spec(m).InstanceSeen = instance, true

				return nil
			})
			require.NoError(t, err)
		}
	})

	r.create(onCluster(r.template("", overriding(controlPlane, "after: maintenance")), teardownPolicy("after: delete-instance")))
	r.eventually(func(t *assert.CollectT) {
		plan := r.ok("delete", "cluster", "test", "--dry-run")

		assert.Contains(t, plan, "DELETE the instance "+instanceOf(third))
		assert.Contains(t, plan, "is not proven to be the instance "+unknown)
		assert.Contains(t, plan, "is not proven to be the instance "+misnamed)
	})

	r.run("delete", "cluster", "test", "--yes")
	assert.Contains(t, r.ok("report", "test"), "NOT deleted")

	for instance, want := range map[string]string{elsewhere: "running", unknown: "running", misnamed: "running", instanceOf(third): "terminated"} {
		assert.Equal(t, want, c.State(instance))
	}
}
