package machineconfig

import (
	"strings"
	"testing"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const legacyWorker = "version: v1alpha1\nmachine: {type: worker, nodeLabels: {a: b}, future: {release: 1.30}}\ncluster: {allowSchedulingOnControlPlanes: true}\n"

func load(t *testing.T, documents ...string) config.Provider {
	t.Helper()

	cfg, err := Load([]byte(strings.Join(documents, "---\n")))
	require.NoError(t, err)

	return cfg
}

// quiesced returns what a machine would have after Quiesce.
func quiesced(t *testing.T, source ...string) documents {
	t.Helper()

	cfg := load(t, source...)
	require.False(t, IsQuiet(cfg))

	cfg, err := Quiesce(cfg)
	require.NoError(t, err)

	cfg = load(t, textOf(t, cfg))
	require.True(t, IsQuiet(cfg))

	all, err := documentsOf(cfg)
	require.NoError(t, err)

	return all
}

func namesOf(all documents) []string {
	var names []string
	for _, d := range all {
		names = append(names, d.String())
	}

	return names
}

func TestQuiesceKeepsUnknownDocumentsAndKeys(t *testing.T) {
	all := quiesced(t, legacyWorker, doc("FutureConfig", "a: &a [0123]\nb: *a"), doc("VolumeConfig", "name: LOG\ntrim: {enabled: true}"),
		doc("ResolverConfig", "nameservers: [{address: 7}]"))

	assert.Equal(t, []string{"v1alpha1", "FutureConfig", "VolumeConfig/LOG", "ResolverConfig"}, namesOf(all))
	assert.Equal(t, "1.30", textAt(all[0].Node, "machine.future.release"))
	assert.Equal(t, "true", textAt(all[0].Node, "machine.kubelet.skipNodeRegistration"))
	assert.Equal(t, "0123", items(getKey(all[1].Node, "b"))[0].Value)
	assert.Equal(t, "true", textAt(all[2].Node, "trim.enabled"))
}

func TestQuiesceSkipsRegistrationWhereTalosTakesTheSwitch(t *testing.T) {
	for _, other := range []string{doc(kindNode, "labels: {a: b}"), doc(kindKubelet, "image: kubelet:v1.35.0"), doc(kindCredentialProvider, "configuration: {}")} {
		all := quiesced(t, legacyWorker, other)

		assert.Equal(t, "true", textAt(all.ofKind(kindNode), "skipNodeRegistration"))
		assert.Equal(t, "b", textAt(all.ofKind(kindNode), "labels.a"))
		assert.Nil(t, getPath(all[0].Node, "machine.kubelet"))
	}

	legacy := quiesced(t, legacyWorker, doc(kindKubelet, ""))[0]
	assert.Nil(t, getPath(legacy.Node, "machine.nodeLabels"))
	assert.Nil(t, getPath(legacy.Node, "cluster.allowSchedulingOnControlPlanes"))
}

func TestEveryDocumentThatRunsAWorkloadOrUsesADataDiskIsDropped(t *testing.T) {
	for _, kind := range []string{
		"UserVolumeConfig", "RawVolumeConfig", "ExistingVolumeConfig", "SwapVolumeConfig",
		"LVMVolumeGroupConfig", "LVMLogicalVolumeConfig", "RAIDArrayConfig", "KubeStaticPodConfig", "ContainerConfig",
	} {
		all := quiesced(t, legacyWorker, doc(kindNode, "skipNodeRegistration: true"), doc(kind, "name: data\ntrim: {}"))
		assert.Equal(t, []string{"v1alpha1", kindNode}, namesOf(all), kind)
	}
}

func TestWhatTheSystemVolumesLieOnIsKept(t *testing.T) {
	all := quiesced(t, legacyWorker,
		doc(kindInstall, `provisioning: {diskSelector: {match: '"/dev/disk/by-id/md-name-talos:boot" in disk.symlinks'}}`),
		doc("VolumeConfig", "name: CRI\n"+`provisioning: {diskSelector: {match: '!system_disk && "/dev/sys/cri" in disk.symlinks'}}`),
		doc("VolumeConfig", "name: LOG\n"+`provisioning: {diskSelector: {match: '!("/dev/disk/by-id/md-name-data" in disk.symlinks)'}}`),
		doc(kindRAIDArray, "name: boot"), doc(kindRAIDArray, "name: data"),
		doc(kindLogicalVolume, "name: cri\nprovisioning: {volumeGroup: sys}"), doc(kindLogicalVolume, "name: db\nprovisioning: {volumeGroup: data}"),
		doc(kindVolumeGroup, "name: sys\n"+`provisioning: {volumeSelector: {match: 'volume.partition_label.startsWith("r-sys")'}}`),
		doc(kindVolumeGroup, "name: data"), doc("RawVolumeConfig", "name: sys1"), doc("RawVolumeConfig", "name: data"))

	assert.Equal(t, []string{
		"v1alpha1", kindInstall, "VolumeConfig/CRI", "VolumeConfig/LOG",
		"RAIDArrayConfig/boot", "LVMLogicalVolumeConfig/cri", "LVMVolumeGroupConfig/sys", "RawVolumeConfig/sys1",
	}, namesOf(all))
}

func TestSecretsAndImagesAreFoundInTheirOwnDocuments(t *testing.T) {
	cfg := load(t, "version: v1alpha1\nmachine: {type: controlplane, ca: {crt: YQ==, key: Yg==}}\ncluster: {token: a.b}\n",
		doc(kindCluster, "clusterName: prod\nendpoint: https://127.0.0.1:443"), doc(kindDiscoveryIdentity, "clusterID: id\nclusterSecret: shared"),
		doc(kindAPIServerCA, "issuingCA: {cert: crt, key: key}\nacceptedCAs: [old]"), doc(kindAggregatorCA, "issuingCA: {cert: acrt, key: akey}"),
		doc(kindServiceAccount, "issuer: {privateKey: sa}"), doc(kindEtcdEncryption, "config: {resources: [{providers: [{secretbox: {keys: [{secret: box}]}}]}]}"),
		doc(kindAPIServer, "image: api:v1.35.1\napiPort: 7443"), doc(kindKubelet, "image: kubelet:v1.35.1"))

	secrets, err := SecretsOf(cfg)
	require.NoError(t, err)

	b := secrets.bundle
	assert.Equal(t, []string{"crt", "key", "akey", "sa", "box", "id", "shared"}, []string{
		string(b.Certs.K8s.Crt), string(b.Certs.K8s.Key), string(b.Certs.K8sAggregator.Key), string(b.Certs.K8sServiceAccount.Key),
		b.Secrets.SecretboxEncryptionSecret, b.Cluster.ID, b.Cluster.Secret,
	})
	assert.Equal(t, "https://127.0.0.1:443", cfg.Cluster().Endpoint().String())
	assert.Equal(t, 7443, APIServerPort(cfg))

	cfg, err = KeepKubernetes(cfg, Images{"kubelet": "kubelet:v1.36.0"})
	require.NoError(t, err)
	assert.Equal(t, Images{"kubelet": "kubelet:v1.36.0", "kube-apiserver": "api:v1.35.1"}, KubernetesImages(load(t, textOf(t, cfg))))
	assert.NotContains(t, textOf(t, cfg), "kubelet: ")
}

func TestPatchesOfANewerTalosAreMergedByKindAndName(t *testing.T) {
	cfg, err := Preview(inputsFor("1.14.0",
		doc("KernelModuleConfig", "name: a\nparameters: [x]")+"---\n"+doc("KernelModuleConfig", "name: b")+"---\n"+doc("SysctlConfig", "params: {a: 1.30, b: c}"),
		doc("KernelModuleConfig", "name: a\nparameters: [y]")+"---\n"+doc("KernelModuleConfig", "name: b\n$patch: delete"),
		doc("SysctlConfig", "params: {b: {$patch: delete}, d: e}")+"---\n"+doc("HostnameConfig", "$patch: delete"),
		doc(kindStaticPod, "name: p\npod: {old: 1}"), doc(kindStaticPod, "name: p\npod: {new: 1}"),
		doc("VolumeConfig", "name: LOG\ntrim: {enabled: true}\nprovisioning: {maxSize: 1GiB}"),
		doc("VolumeConfig", "name: LOG\nprovisioning: {diskSelector: {match: disk.rotational}}"),
		"cluster: {network: {podSubnets: [10.1.0.0/16], future: 1}}\nmachine: {nodeLabels: {$patch: delete}}"))
	require.NoError(t, err)

	again := load(t, textOf(t, cfg))
	all, err := documentsOf(again)
	require.NoError(t, err)

	assert.Equal(t, []string{"v1alpha1", "KernelModuleConfig/a", "SysctlConfig", "KubeStaticPodConfig/p", "VolumeConfig/LOG"}, namesOf(all))
	assert.Len(t, items(getKey(all[1].Node, "parameters")), 2)
	assert.Equal(t, []string{"a", "d"}, keyPaths(getKey(all[2].Node, "params"), ""))
	assert.Equal(t, "1.30", textAt(all[2].Node, "params.a"))
	assert.Equal(t, []string{"new"}, keyPaths(getKey(all[3].Node, "pod"), ""))
	assert.Equal(t, []string{"true", "1GiB"}, []string{textAt(all[4].Node, "trim.enabled"), textAt(all[4].Node, "provisioning.maxSize")})
	assert.Equal(t, "1", textAt(all[0].Node, "cluster.network.future"))
	assert.Equal(t, []string{"10.1.0.0/16"}, again.Cluster().Network().PodCIDRs())
	assert.Empty(t, again.Machine().NodeLabels())
	assert.Equal(t, "LOG", SystemVolumeSelectors(again)[0].Volume)

	same, err := Equivalent(cfg, again)
	require.NoError(t, err)
	assert.True(t, same)

	same, err = Equivalent(cfg, load(t, strings.Replace(textOf(t, cfg), "1.30", "2", 1)))
	require.NoError(t, err)
	assert.False(t, same)
}

func TestDiskEncryptionCoversTheVolumesThatAreSplitOffEphemeral(t *testing.T) {
	in := inputsFor("1.14.0", doc("VolumeConfig", "name: ETCD\nprovisioning: {diskSelector: {match: disk.rotational}}\ntrim: {}"))
	in.DiskEncryption = true

	cfg, err := Preview(in)
	require.NoError(t, err)
	assert.NotNil(t, encryptionOf(cfg, "ETCD"))
	assert.Nil(t, encryptionOf(cfg, "LOG"))
	assert.Len(t, SystemVolumeSelectors(cfg), 1, "the volume stays on its disk")
}

func TestNoPatchChangesWhatIsManagedThroughANewerDocument(t *testing.T) {
	for _, kind := range []string{
		"KubeClusterConfig", "DiscoveryIdentityConfig", "KubeAPIServerCAConfig", "KubeAggregatorCAConfig",
		"KubeServiceAccountConfig", "KubeEtcdEncryptionConfig", "UnattendedInstallConfig",
	} {
		assert.ErrorContains(t, CheckPatch(doc(kind, "")), "managed by cleanslate")
		assert.ErrorContains(t, CheckPatch("name: &k "+kind+"\n"+doc("*k", "")), "managed by cleanslate")
	}

	assert.ErrorIs(t, CheckPatch(doc(kindTalosAPIAccess, "allowedRoles: [os:admin]")), errAdminPods)
	assert.ErrorIs(t, CheckPatch("machine: {future: 1, features: {kubernetesTalosAPIAccess: {allowedRoles: [os:admin]}}}"), errAdminPods)
	assert.NoError(t, CheckPatch(doc(kindTalosAPIAccess, "allowedRoles: [os:reader]")))
}

func TestNoErrorQuotesAValue(t *testing.T) {
	for _, source := range []string{
		"machine: {tokn: SECRET}", "machine: {certSANs: SECRET}", "machine: {files: [{contnt: SECRET}]}", "password: SECRET", "SECRET",
		doc("RegistryAuthConfig", "name: a\npasswrd: SECRET"),
	} {
		err := CheckPatchVersion(source, "1.13.9")
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "SECRET")

		if _, err = Load([]byte(source)); err != nil {
			assert.NotContains(t, err.Error(), "SECRET")
		}
	}

	assert.ErrorContains(t, CheckPatchVersion("machine: {tokn: SECRET}", "1.13.9"), "machine.tokn")
}
