package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/lab/provisioner"
	"cleanslate.dev/cleanslate/internal/lab/story"
)

const ownNVMe = `- {name: pool, match: 'disk.transport == "nvme"'}`

func poolDisk(serial string) lab.DiskSpec {
	return lab.DiskSpec{Name: "nvme0n1", Size: 512 * lab.MiB, Serial: serial, Pool: true}
}

func (r *rig) poolFree(machines ...string) (total uint64) {
	for _, machine := range machines {
		free, err := r.lab.Machine(machine).PoolFree("nvme0n1")
		assert.NoError(r, err)

		total += free
	}

	return total
}

func fatesOf(volumes []*pb.Volume) map[string]pb.VolumeFate {
	fates := map[string]pb.VolumeFate{}
	for _, volume := range volumes {
		fates[volume.Claim] = volume.Fate
	}

	return fates
}

func TestTenClustersLeaveTheOwnedDisksAsFreeAsTheFirstAndTouchNoOther(t *testing.T) {
	r := newRig(t, withKubernetes, withWorker(poolDisk("A"), dataDisk("sdb", "ARCHIVE")), withWorker(poolDisk("B")))
	r.noise(worker, "sdb")

	unchanged, free := r.pin(worker, "sdb"), r.poolFree(worker, secondWorker)

	for round := range 10 {
		r.create(r.template(ownNVMe))
		require.NoError(t, story.RunDatabase(t.Context(), r.tenant(), 2))
		require.Equal(t, free-2*story.VolumeSize, r.poolFree(worker, secondWorker), "round %d", round)

		// The first that a worker hears of the teardown is its new configuration.
		freeWhenStopped := make(chan uint64, 1)

		r.once(worker, "ApplyConfiguration", func(handle func() error) error {
			freeWhenStopped <- r.poolFree(worker)

			return handle()
		})

		report := r.deleteCluster("--run-storage-finalizers")

		assert.Equal(t, free/2, <-freeWhenStopped, "the provisioner has removed the volumes before any machine stops")
		assert.Equal(t, map[string]pb.VolumeFate{
			"default/data-db-0": pb.VolumeFate_VOLUME_FATE_DELETED, "default/data-db-1": pb.VolumeFate_VOLUME_FATE_DELETED,
		}, fatesOf(report.Volumes))
		assert.Len(t, wipesOf(report), 2)
		assert.Equal(t, free, r.poolFree(worker, secondWorker))
		r.freeOfLVM(worker, "nvme0n1")
		r.freeOfLVM(secondWorker, "nvme0n1")
		r.allInMaintenance()
	}

	unchanged()
	assert.Contains(t, r.ok("report", "test"), "2 deleted, 0 left")
}

func TestWithNothingDeclaredNoVolumeIsDeletedAndNoDataDiskWritten(t *testing.T) {
	r := newRig(t, withKubernetes, withWorker(poolDisk("A")))
	r.create(r.template(""))
	require.NoError(t, story.RunDatabase(t.Context(), r.tenant(), 1))

	unchanged := r.pin(worker, "nvme0n1")

	plan := r.ok("delete", "cluster", "test", "--dry-run")
	assert.Regexp(t, `left, may be lost +default/data-db-0 +100 MiB +`+provisioner.Driver+` +pvc-`, plan)
	assert.Regexp(t, `keep +nvme0n1 +serial A, 512 MiB +.*(?i:lvm2)`, plan)
	assert.Contains(t, plan, "WIPE (quick) STATE and EPHEMERAL")

	report := r.deleteCluster()

	assert.Equal(t, map[string]pb.VolumeFate{"default/data-db-0": pb.VolumeFate_VOLUME_FATE_MAY_BE_LOST}, fatesOf(report.Volumes))
	assert.Empty(t, wipesOf(report))
	unchanged()
	r.allInMaintenance()
}

func TestADeadProvisionerHoldsTheTeardownUntilTheStepIsSkipped(t *testing.T) {
	r := newRig(t, withKubernetes, withWorker(poolDisk("A")))
	r.create(onCluster(r.template(ownNVMe), teardownPolicy("storage: {volumes: delete}")))

	kube := r.tenant()
	require.NoError(t, story.RunDatabase(t.Context(), kube, 1))
	require.NoError(t, kube.AppsV1().Deployments(provisioner.Namespace).Delete(t.Context(), provisioner.Deployment, metav1.DeleteOptions{}))
	r.eventually(func(c *assert.CollectT) {
		pods, err := kube.CoreV1().Pods(provisioner.Namespace).List(t.Context(), metav1.ListOptions{})
		require.NoError(c, err)
		assert.Empty(c, pods.Items)
	})

	unchanged, finish := r.pin(worker, "nvme0n1"), r.startDeletingLeavingUndone()

	assert.Contains(t, r.awaitStatus("the provisioner to remove volumes: pvc-"), "cleanslate teardown skip test storage")
	assert.Contains(t, r.fails("teardown", "skip", "test", "wipe"), "cannot be skipped")
	assert.Contains(t, r.fails("report", "test"), "not found")
	unchanged()

	r.ok("teardown", "skip", "test", "storage")

	report := finish()
	assert.Equal(t, map[string]pb.VolumeFate{"default/data-db-0": pb.VolumeFate_VOLUME_FATE_MAY_BE_LOST}, fatesOf(report.Volumes))
	assert.Equal(t, "admin", report.Request.Amendments[0].By)
	r.freeOfLVM(worker, "nvme0n1")
}
