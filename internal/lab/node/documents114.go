package node

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/siderolabs/talos/pkg/machinery/config/configloader"
	"go.yaml.in/yaml/v4"

	"cleanslate.dev/cleanslate/internal/domain/yamldoc"
)

// The minor versions of Kubernetes that Talos 1.14 supports.
const oldestKubernetes114, latestKubernetes114 = 32, 37

// kind114 describes a kind that Talos 1.14 added. Keys and paths are separated by spaces.
type kind114 struct {
	// keys are those at the top of the document. The lab does not look beneath them.
	keys string
	// conflicts are the paths that the v1alpha1 document may not have beside it.
	conflicts string
}

var kinds114 = map[string]kind114{
	"BGPInstanceConfig":            {"name vrf localASN routerID routeSource advertise multipath maxPaths installRoutes importRoutes neighbors", ""},
	"CRIBaseRuntimeSpecConfig":     {"overrides", "machine.baseRuntimeSpecOverrides"},
	"CRICustomizationConfig":       {"name content", ""},
	"ContainerConfig":              {"name image entrypoint args workingDir runAs environment mounts security network resources dependsOn", ""},
	"DiscoveryIdentityConfig":      {"clusterID clusterSecret", "cluster.id cluster.secret"},
	"DiscoveryServiceConfig":       {"name endpoint", "cluster.discovery"},
	"EtcFileConfig":                {"name mode contents", ""},
	"FilesystemScrubConfig":        {"interval", ""},
	"FilesystemTrimConfig":         {"interval", ""},
	"HTTPProbeConfig":              {"name interval failureThreshold url timeout", ""},
	"ImageCacheConfig":             {"local", "machine.features.imageCache"},
	"KernelModuleConfig":           {"name parameters", ""},
	"KubeAPIServerCAConfig":        {"issuingCA acceptedCAs", "cluster.ca"},
	"KubeAPIServerConfig":          {"image extraArgs env resources apiPort certExtraSANs startupProbes", "cluster.apiServer cluster.controlPlane.localAPIServerPort"},
	"KubeAdmissionControlConfig":   {"name configuration", "cluster.apiServer.admissionControl"},
	"KubeAggregatorCAConfig":       {"issuingCA acceptedCAs", "cluster.aggregatorCA"},
	"KubeAuditPolicyConfig":        {"configuration", "cluster.apiServer.auditPolicy"},
	"KubeAuthenticationConfig":     {"configuration", ""},
	"KubeAuthorizerConfig":         {"name type webhook", "cluster.apiServer.admissionControl"},
	"KubeClusterConfig":            {"clusterName endpoint", "cluster.clusterName cluster.controlPlane.endpoint"},
	"KubeControllerManagerConfig":  {"enabled image extraArgs env resources", "cluster.controllerManager machine.controlPlane.controllerManager"},
	"KubeCoreDNSConfig":            {"enabled image", "cluster.coreDNS"},
	"KubeCredentialProviderConfig": {"configuration", "machine.kubelet"},
	"KubeEtcdEncryptionConfig":     {"config", "cluster.secretboxEncryptionSecret cluster.aescbcEncryptionSecret"},
	"KubeExternalManifestConfig":   {"name headers url", ""},
	"KubeFlannelCNIConfig":         {"backendType backendPort backendMTU backendExtraConfig resources extraArgs kubeNetworkPoliciesEnabled", "cluster.network"},
	"KubeInlineManifestConfig":     {"name manifest", ""},
	"KubeNetworkConfig":            {"dnsDomain podSubnets serviceSubnets nodeCIDRMaskSizeIPv4 nodeCIDRMaskSizeIPv6", "cluster.network"},
	"KubeNodeConfig": {
		"skipNodeRegistration registerWithFQDN nodeIP labels annotations taints",
		"cluster.allowSchedulingOnControlPlanes cluster.allowSchedulingOnMasters machine.nodeLabels machine.nodeAnnotations machine.nodeTaints " +
			"machine.kubelet.skipNodeRegistration machine.kubelet.registerWithFQDN machine.kubelet.nodeIP",
	},
	"KubePrismConfig":          {"port tlsServerName", "machine.features.kubePrism"},
	"KubeProxyConfig":          {"enabled image mode config extraArgs resources", "cluster.proxy"},
	"KubeSchedulerConfig":      {"enabled image config extraArgs env resources", "cluster.scheduler machine.controlPlane.scheduler"},
	"KubeServiceAccountConfig": {"issuer accepted", "cluster.serviceAccount"},
	"KubeStaticPodConfig":      {"name pod", ""},
	"KubeTalosAPIAccessConfig": {"allowedRoles allowedKubernetesNamespaces", "machine.features.kubernetesTalosAPIAccess"},
	"KubeletConfig":            {"image config extraArgs clusterDNS defaultRuntimeSeccompProfileEnabled", "machine.kubelet"},
	"LVMLogicalVolumeConfig":   {"name type mirrors stripes provisioning", ""},
	"LVMVolumeGroupConfig":     {"name provisioning", ""},
	"RAIDArrayConfig":          {"name level metadata provisioning", ""},
	"SecurityProfileConfig":    {"workloadIsolation", ""},
	"SysctlConfig":             {"params", ""},
	"SysfsConfig":              {"params", ""},
	"UdevRulesConfig":          {"rules", ""},
	"UnattendedInstallConfig":  {"reboot installer provisioning", "machine.install"},
	"VethConfig":               {"name peer up mtu addresses routes multicast", ""},
}

// keys114 has the paths that Talos 1.14 added to older kinds. They pass through lists.
var keys114 = map[string]string{
	"DHCPv4Config":         "ignoreRoutes",
	"ExistingVolumeConfig": "scrub trim",
	"RawVolumeConfig":      "encryption.allowDiscards",
	"RegistryTLSConfig":    "clientIdentity.cert",
	"ResolverConfig":       "hostDNS nameservers.protocol nameservers.tlsServerName",
	"SwapVolumeConfig":     "encryption.allowDiscards",
	"TimeSyncConfig":       "ntp.useNTS",
	"UserVolumeConfig":     "encryption.allowDiscards filesystem.xfs scrub trim",
	"VolumeConfig":         "encryption.allowDiscards filesystem mount.disableAccessTime scrub trim",
}

// checkDocuments114 refuses the kinds and keys that Talos 1.14 lacks, and a setting that is both in v1alpha1 and in a
// document of its own.
func checkDocuments114(source []byte) error {
	documents, err := yamldoc.Parse(source)
	if err != nil {
		return err
	}

	var legacy yamldoc.Node

	if i := slices.IndexFunc(documents, func(d yamldoc.Node) bool { return !d.Key("kind").Exists() }); i >= 0 {
		legacy = documents[i]
	}

	for _, document := range documents {
		err = errors.Join(err, checkDocument114(document, legacy))
	}

	return err
}

func checkDocument114(document, legacy yamldoc.Node) error {
	node, err := yamldoc.Decode[yaml.Node](document)
	if err != nil {
		return err
	}

	var values map[string]any

	if err = node.Decode(&values); err != nil {
		return err
	}

	name := document.Key("kind").Text()

	kind, added := kinds114[name]
	if !added || document.Key("apiVersion").Text() != "v1alpha1" {
		if document.Key("hostDNS").Exists() && !legacy.Path("machine.features.hostDNS").IsNull() {
			return errors.New(".machine.features.hostDNS is already set in v1alpha1 config")
		}

		return loadWithout(values, keys114[name])
	}

	for _, path := range strings.Fields(kind.conflicts) {
		if !legacy.Path(path).IsNull() {
			return fmt.Errorf("%s: .%s is already set in v1alpha1 config", name, path)
		}
	}

	known := strings.Fields("apiVersion kind " + kind.keys)

	if slices.Contains(known, "name") && document.Key("name").Text() == "" {
		return fmt.Errorf("%s: name is required", name)
	}

	if maps.DeleteFunc(values, func(key string, _ any) bool { return slices.Contains(known, key) }); len(values) == 0 {
		return nil
	}

	// Talos quotes the values too, though they may be secrets.
	listing, err := yaml.Marshal(values)

	return errors.Join(err, fmt.Errorf("error decoding document %s: unknown keys found during decoding:\n%s", name, listing))
}

// loadWithout has the machinery load a document less some paths.
func loadWithout(values map[string]any, paths string) error {
	for _, path := range strings.Fields(paths) {
		deletePath(values, strings.Split(path, "."))
	}

	text, err := yaml.Marshal(values)
	if err != nil {
		return err
	}

	_, err = configloader.NewFromBytes(text)

	return err
}

func deletePath(value any, path []string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			deletePath(item, path)
		}
	case map[string]any:
		if len(path) == 1 {
			delete(value, path[0])
		} else {
			deletePath(value[path[0]], path[1:])
		}
	}
}
