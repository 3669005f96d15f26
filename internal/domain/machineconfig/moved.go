package machineconfig

import (
	"encoding/base64"
	"slices"
	"strconv"

	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
	"go.yaml.in/yaml/v4"
)

// Kinds of Talos 1.14.
const (
	kindAggregatorCA       = "KubeAggregatorCAConfig"
	kindAPIServer          = "KubeAPIServerConfig"
	kindAPIServerCA        = "KubeAPIServerCAConfig"
	kindCluster            = "KubeClusterConfig"
	kindContainer          = "ContainerConfig"
	kindCredentialProvider = "KubeCredentialProviderConfig"
	kindDiscoveryIdentity  = "DiscoveryIdentityConfig"
	kindEtcdEncryption     = "KubeEtcdEncryptionConfig"
	kindInstall            = "UnattendedInstallConfig"
	kindKubelet            = "KubeletConfig"
	kindLogicalVolume      = "LVMLogicalVolumeConfig"
	kindNetwork            = "KubeNetworkConfig"
	kindNode               = "KubeNodeConfig"
	kindProxy              = "KubeProxyConfig"
	kindRAIDArray          = "RAIDArrayConfig"
	kindServiceAccount     = "KubeServiceAccountConfig"
	kindStaticPod          = "KubeStaticPodConfig"
	kindTalosAPIAccess     = "KubeTalosAPIAccessConfig"
	kindVolumeGroup        = "LVMVolumeGroupConfig"
)

// move is a setting that Talos 1.14 may have in a document of its own, and no longer in v1alpha1.
type move struct {
	// convert gives the value the form that it has in v1alpha1, or returns nil. Without it the forms are the same.
	convert func(*yaml.Node) *yaml.Node

	kind, path, v1alpha1Path string
}

// moves has the settings that cleanslate reads or writes.
var moves = []move{
	{nil, kindCluster, "clusterName", "cluster.clusterName"},
	{nil, kindCluster, "endpoint", "cluster.controlPlane.endpoint"},
	{nil, kindDiscoveryIdentity, "clusterID", "cluster.id"},
	{nil, kindDiscoveryIdentity, "clusterSecret", "cluster.secret"},
	{firstInBase64, kindAPIServerCA, "acceptedCAs", "cluster.ca.crt"}, // all that a worker has
	{inBase64, kindAPIServerCA, "issuingCA.cert", "cluster.ca.crt"},
	{inBase64, kindAPIServerCA, "issuingCA.key", "cluster.ca.key"},
	{inBase64, kindAggregatorCA, "issuingCA.cert", "cluster.aggregatorCA.crt"},
	{inBase64, kindAggregatorCA, "issuingCA.key", "cluster.aggregatorCA.key"},
	{inBase64, kindServiceAccount, "issuer.privateKey", "cluster.serviceAccount.key"},
	{secretOf("secretbox"), kindEtcdEncryption, "config.resources", "cluster.secretboxEncryptionSecret"},
	{secretOf("aescbc"), kindEtcdEncryption, "config.resources", "cluster.aescbcEncryptionSecret"},
	{nil, kindAPIServer, "image", "cluster.apiServer.image"},
	{nil, kindAPIServer, "certExtraSANs", "cluster.apiServer.certSANs"},
	{nil, kindAPIServer, "apiPort", "cluster.controlPlane.localAPIServerPort"},
	{nil, "KubeControllerManagerConfig", "image", "cluster.controllerManager.image"},
	{nil, "KubeSchedulerConfig", "image", "cluster.scheduler.image"},
	{nil, kindProxy, "image", "cluster.proxy.image"},
	{negated, kindProxy, "enabled", "cluster.proxy.disabled"},
	{nil, kindNetwork, "dnsDomain", "cluster.network.dnsDomain"},
	{nil, kindNetwork, "podSubnets", "cluster.network.podSubnets"},
	{nil, kindNetwork, "serviceSubnets", "cluster.network.serviceSubnets"},
	{nil, kindKubelet, "image", "machine.kubelet.image"},
	{nil, kindNode, "skipNodeRegistration", "machine.kubelet.skipNodeRegistration"},
	{nil, kindNode, "registerWithFQDN", "machine.kubelet.registerWithFQDN"},
	{nil, kindNode, "labels", "machine.nodeLabels"},
	{nil, kindNode, "annotations", "machine.nodeAnnotations"},
	{nil, kindNode, "taints", "machine.nodeTaints"},
	{always, kindNode, "kind", "cluster.allowSchedulingOnControlPlanes"}, // with this document, only its taints count
}

func inBase64(pem *yaml.Node) *yaml.Node {
	return newText(base64.StdEncoding.EncodeToString([]byte(pem.Value)))
}

func firstInBase64(list *yaml.Node) *yaml.Node {
	if len(items(list)) == 0 {
		return nil
	}

	return inBase64(list.Content[0])
}

func newBool(value bool) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!bool", Value: strconv.FormatBool(value)}
}

func always(*yaml.Node) *yaml.Node { return newBool(true) }

func negated(node *yaml.Node) *yaml.Node {
	var value bool

	if node.Decode(&value) != nil {
		return nil
	}

	return newBool(!value)
}

// secretOf finds a provider's first key in the resources of a Kubernetes EncryptionConfiguration.
func secretOf(provider string) func(*yaml.Node) *yaml.Node {
	return func(resources *yaml.Node) *yaml.Node {
		for _, resource := range items(resources) {
			for _, candidate := range items(getKey(resource, "providers")) {
				if keys := items(getPath(candidate, provider+".keys")); len(keys) > 0 {
					return getKey(keys[0], "secret")
				}
			}
		}

		return nil
	}
}

// withMovedSettings returns a copy whose v1alpha1 document has the moved settings too.
func (all documents) withMovedSettings() documents {
	i := slices.IndexFunc(all, func(d document) bool { return d.kind() == v1alpha1.Version })
	if i < 0 {
		return all
	}

	all = slices.Clone(all)
	all[i] = document{copyNode(all[i].Node)}

	for _, m := range moves {
		value := getPath(all.ofKind(m.kind), m.path)
		if !isNull(value) && m.convert != nil {
			value = m.convert(value)
		}

		if !isNull(value) {
			setPath(all[i].Node, m.v1alpha1Path, value)
		}
	}

	return all
}

// takeMovedChanges writes the changes of moved settings to their documents, and takes them out of the difference
// between two versions of v1alpha1: Talos refuses a setting that is in both places.
func (all documents) takeMovedChanges(before, after *yaml.Node) {
	for _, m := range moves {
		d, old, value := all.ofKind(m.kind), getPath(before, m.v1alpha1Path), getPath(after, m.v1alpha1Path)
		if d == nil || m.convert != nil || value == nil || sameNode(old, value) {
			continue
		}

		setPath(d, m.path, value)
		setPath(before, m.v1alpha1Path, value)
	}
}
