package e2e

import (
	"context"
	"net"
	"strings"
	"testing"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/siderolabs/gen/xslices"
	"github.com/siderolabs/kms-client/api/kms"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/lab/labtest"
	"cleanslate.dev/cleanslate/internal/server"
	"cleanslate.dev/cleanslate/internal/state/query"
)

const (
	encrypted = "features: {diskEncryption: true}"
	byNodeID  = encrypted + "\nannotations: {cleanslate.dev/encryption-key: node-id}"
)

func (r *rig) useKMS() {
	r.options.KMS.URL = "grpc://" + labtest.Address(r.T) + ":4050"
	r.restart()
}

// keysOf returns the kinds of key that each volume of a machine was last seen with.
func (r *rig) keysOf(id string) map[string]string {
	machine, err := query.Lookup(r.Context(), r.liveState(), resources.NewMachine, id)
	require.NoError(r, err)

	return xslices.ToMap(machine.Volumes, func(v *pb.OpenVolume) (string, string) { return v.Name, strings.Join(v.Keys, " ") })
}

// variedUUID is one that Talos derives a key from, unlike the rig's own.
const variedUUID = "3f2c9a71-6be4-4d58-a0c3-71e9d24b85f6"

func TestAnEncryptedClusterIsUpgradedAndTornDown(t *testing.T) {
	const other = "9d41e7b2-05ac-4f36-b8e1-c62a3d97f504"

	r := newRig(t, withWorker(dataDisk("sdb", "B")), func(o *lab.Options) {
		o.Spec.Machines[0].UUID, o.Spec.Machines[1].UUID = other, variedUUID
	})
	plain := strings.Replace(r.template(ownB), controlPlane, other, 1)

	r.create(onCluster(plain, byNodeID))
	assert.Equal(t, 2, strings.Count(r.ok("get", "machine", variedUUID, "-o", "yaml"), "format: luks"))
	assert.Contains(t, r.fails("sync", "-f", r.file(plain)), "features.diskEncryption cannot change")

	r.create(onCluster(atTalos(plain, nextTalos), byNodeID))

	// It changes over to the server's key, and never has a configuration that cannot open what is on its disk.
	byKMS := onCluster(atTalos(plain, nextTalos), strings.Replace(byNodeID, "node-id", "kms", 1))
	assert.Contains(t, r.fails("sync", "--yes", "-f", r.file(byKMS)), "start it with --kms-url")

	r.useKMS()
	r.create(byKMS)

	for _, step := range [][2]string{{"add the server's encryption key", "kms nodeID"}, {"remove the encryption key from its UUID", "kms"}} {
		r.eventually(func(c *assert.CollectT) {
			assert.Regexp(c, `join .* done .*reboot it to `+step[0], r.run("status", "test").out)
		})
		require.NoError(t, r.lab.Machine(variedUUID).Reboot(false))
		r.eventually(func(c *assert.CollectT) {
			assert.Equal(c, map[string]string{"STATE": step[1], "EPHEMERAL": step[1]}, r.keysOf(variedUUID))
		})
	}

	assert.Contains(t, r.fails("sync", "--yes", "-f", r.file(onCluster(atTalos(plain, nextTalos), byNodeID))), "cannot go back")
	r.volumeGroup(variedUUID, "sdb")
	r.deleteCluster()
	r.allInMaintenance()
	r.freeOfLVM(variedUUID, "sdb")
	assert.NotContains(t, r.disks(variedUUID)["SYS1"].Content, "STATE")

	r.create(atTalos(plain, nextTalos))
	assert.NotContains(t, r.ok("get", "machine", variedUUID, "-o", "yaml"), "format: luks")
}

func TestAClusterIsNotReadyBeforeItsMachinesHaveTheServersURL(t *testing.T) {
	r := newRig(t, func(o *lab.Options) { o.Spec.Machines[0].UUID = variedUUID })
	r.create(onCluster(strings.Replace(r.template(""), controlPlane, variedUUID, 1), byNodeID))

	// omnictl writes it with no plan, which would have refused it.
	_, err := r.liveState().UpdateWithConflicts(r.Context(), omni.NewCluster("test").Metadata(), func(stored resource.Resource) error {
		stored.Metadata().Annotations().Set(resources.AnnotationEncryptionKey, "kms")

		return nil
	})
	require.NoError(t, err)
	assert.Equal(t, 4, r.run("status", "test").code)
	// Only a task that waits ends `status --wait`.
	assert.Regexp(t, `keys .* waiting`, r.awaitStatus("start the server with --kms-url"))

	// The second time, the server has moved.
	for range 2 {
		r.useKMS()
		r.ready()
		assert.Contains(t, string(r.lab.Machine(variedUUID).Config()), r.options.KMS.URL)
	}
}

func TestAMachineWhoseUUIDGivesNoKeyIsEncryptedOnlyWithAPatchsKey(t *testing.T) {
	r := newRig(t, withWorker())
	template := onCluster(r.template(""), encrypted)

	assert.Contains(t, r.fails("sync", "-f", r.file(template)), "start it with --kms-url")
	assert.Contains(t, r.fails("sync", "-f", r.file(onCluster(r.template(""), byNodeID))), "Talos derives no key from the UUID")
	require.True(t, r.lab.Machine(controlPlane).InMaintenance())

	r.create(onCluster(template, `
patches:
- name: keys
  inline:
  - {apiVersion: v1alpha1, kind: VolumeConfig, name: STATE, encryption: {provider: luks2, keys: [{slot: 0, tpm: {}}]}}
  - {apiVersion: v1alpha1, kind: VolumeConfig, name: EPHEMERAL, encryption: {provider: luks2, keys: [{slot: 0, tpm: {}}]}}`))
	assert.NotContains(t, string(r.lab.Machine(worker).Config()), "nodeID")
}

func TestAMachineOpensItsVolumesOnlyWhileTheServerGivesOutItsKey(t *testing.T) {
	r := newRig(t, withWorker(lab.DiskSpec{Name: "sdb", Size: 128 * lab.MiB, Serial: "B"}, dataDisk("sdc", "RAW")))
	r.useKMS()
	r.create(onCluster(r.template("- {name: data, serial: B, volume: {}}\n- {name: raw, serial: RAW}"), encrypted))

	r.eventually(func(c *assert.CollectT) {
		assert.Equal(c, map[string]string{"STATE": "kms", "EPHEMERAL": "kms", "u-data": "kms"}, r.keysOf(worker))
	})

	assert.NotContains(t, string(r.lab.Machine(worker).Config()), "nodeID")
	assert.Contains(t, r.fails("machine", "destroy-key", worker, "--yes"), "is running")

	// From another address, not even its own header opens anything.
	sealed, err := r.askKMS(r.spec.Machines[1].Address, kms.KMSServiceClient.Seal, worker, []byte("passphrase"))
	require.NoError(t, err)

	for _, c := range [][2]string{{r.spec.Machines[0].Address, worker}, {r.spec.Machines[0].Address, controlPlane}} {
		_, err = r.askKMS(c[0], kms.KMSServiceClient.Unseal, c[1], sealed)
		assert.Equal(t, codes.PermissionDenied, status.Code(err))
	}

	r.stop()
	require.ErrorContains(t, server.Run(t.Context(), server.Options{Log: zap.NewNop(), Place: server.Place{Dir: r.dir}, Listen: "127.0.0.1:0"}), "need their encryption keys to boot")

	// It waits for the server, and then comes up.
	r.powerCycle(worker, false)
	r.restart()
	r.eventually(func(c *assert.CollectT) {
		assert.NotContains(c, r.ok("get", "machine", worker, "-o", "yaml"), "kmsRefused")
	})
	r.ok("status", "test", "--wait", patience.String())

	require.NoError(t, r.lab.Machine(worker).PowerOff())
	assert.Contains(t, r.withKey("op", "operator").fails("machine", "destroy-key", worker, "--yes"), "admin")
	assert.Regexp(t, `(?s)ERASE +partition EPHEMERAL.*ERASE +partition u-data.*keep +serial RAW`, r.ok("machine", "destroy-key", worker, "--yes", "--reason", "stolen"))

	erased := r.records("--serial", "B")
	require.Len(t, erased, 1)
	assert.Equal(t, pb.WipeMechanism_WIPE_MECHANISM_KEY_DESTROYED, erased[0].Wipe.Mechanism)
	assert.Empty(t, erased[0].Nist_800_88)
	assert.Contains(t, erased[0].Notes[0], "each backup or copy of the server's state")
	assert.Nil(t, r.records("--serial", "RAW")[0].Wipe.Finished)

	_, err = r.askKMS(r.spec.Machines[1].Address, kms.KMSServiceClient.Unseal, worker, sealed)
	assert.Equal(t, codes.PermissionDenied, status.Code(err))

	require.NoError(t, r.lab.Machine(worker).PowerOn(false))
	assert.Contains(t, r.fails("machine", "add", r.spec.Machines[1].Address), "connection")
}

func (r *rig) askKMS(
	from string, call func(kms.KMSServiceClient, context.Context, *kms.Request, ...grpc.CallOption) (*kms.Response, error), id string, data []byte,
) ([]byte, error) {
	conn, err := grpc.NewClient("passthrough:"+strings.TrimPrefix(r.options.KMS.URL, "grpc://"), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
			return (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(from)}}).DialContext(ctx, "tcp", address)
		}))
	require.NoError(r, err)

	defer func() { assert.NoError(r, conn.Close()) }()

	reply, err := call(kms.NewKMSServiceClient(conn), r.Context(), &kms.Request{NodeUuid: strings.ToUpper(id), Data: data})

	return reply.GetData(), err
}

func TestAnEncryptedMachineInMaintenanceModePaysItsDebtOrIsRetired(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "B")))
	r.useKMS()

	template := onCluster(r.template(ownB), encrypted)
	r.create(template)
	r.noise(worker, "sdb")
	r.abandonWorker()
	require.NoError(t, r.lab.Machine(worker).PowerOn(true))
	r.awaitNothingOwed()
	assert.NotNil(t, r.records("--serial", "B")[0].Wipe.Finished)
	assert.NotContains(t, r.ok("machine", "disks", worker), "luks")

	r.create(template)
	r.eventually(func(c *assert.CollectT) { assert.Equal(c, "kms", r.keysOf(worker)["STATE"]) })

	forgotten := r.run("forget", "test", "--yes")
	require.Zero(t, forgotten.code, forgotten.err)
	assert.Contains(t, forgotten.err, "do NOT BOOT without it")

	r.stop()
	require.ErrorContains(t, server.Run(t.Context(), server.Options{Log: zap.NewNop(), Place: server.Place{Dir: r.dir}, Listen: "127.0.0.1:0"}), "needs its encryption key to boot")
	r.restart()

	r.powerCycle(worker, true)
	r.eventually(func(c *assert.CollectT) {
		assert.Zero(c, r.run("machine", "add", r.spec.Machines[1].Address, "--take-over", "--yes").code)
	})
	assert.Contains(t, r.run("machine", "retire", worker, "--method", "purge", "--dry-run").out, "are LOST")

	for _, wipe := range r.wiping(0, "machine", "retire", worker, "--yes").Wipes {
		assert.Equal(t, "Clear", r.record(wipe).Nist_800_88)
	}

	assert.Zero(t, r.nonZero(worker, "sdb")+r.nonZero(worker, "sda"))
}
