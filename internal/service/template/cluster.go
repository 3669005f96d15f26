package template

import (
	"cmp"
	"strings"
	"time"

	"github.com/blang/semver/v4"
	"google.golang.org/protobuf/types/known/durationpb"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/omnipb"
	"cleanslate.dev/cleanslate/internal/domain/yamldoc"
)

var manifestModes = map[string]omnipb.KubernetesManifestGroupSpec_Mode{
	"full": omnipb.KubernetesManifestGroupSpec_MODE_FULL, "one-time": omnipb.KubernetesManifestGroupSpec_MODE_ONE_TIME,
}

func (r *renderer) renderCluster(node yamldoc.Node) error {
	doc, err := yamldoc.Decode[clusterDocument](node)
	if err != nil {
		return err
	}

	r.cluster = parsed[clusterDocument]{doc, node}

	kubernetes, err := version(doc.Kubernetes.Version, node, "kubernetes", "v1.34.3")
	if err != nil {
		return err
	}

	talos, err := version(doc.Talos.Version, node, "talos", "v1.13.9")
	if err != nil {
		return err
	}

	backups, err := interval(doc.Features.BackupConfiguration.Interval, node.Key("features").Key("backupConfiguration"))
	if err != nil {
		return err
	}

	if doc.Common.Name == "" {
		return node.Errorf("the Cluster needs a name")
	}

	cluster, features := omni.NewCluster(doc.Common.Name), doc.Features
	cluster.Metadata().Annotations().Set(omni.AnnotationManagedByTemplate, "")

	spec := cluster.TypedSpec().Value
	spec.KubernetesVersion, spec.TalosVersion = kubernetes, talos
	spec.Features = &omnipb.ClusterSpec_Features{
		EnableWorkloadProxy: features.EnableWorkloadProxy, DiskEncryption: features.DiskEncryption,
		UseEmbeddedDiscoveryService: features.UseEmbeddedDiscoveryService, EnableNodeAuditSkip: features.EnableNodeAuditSkip,
		DisablePublicDiscoveryService: features.DisablePublicDiscoveryService,
	}

	if backups != nil {
		spec.BackupConfiguration = &omnipb.ClusterSpec_BackupConfiguration{Interval: backups, Enabled: true}
	}

	if err = r.add(cluster, doc.Common.Descriptors, origin{at: node.Key("name"), owner: node}); err != nil {
		return err
	}

	whole := clusterScope(r.Cluster())

	if err := r.renderPatches(doc.Common.Patches, node.Key("patches"), whole); err != nil {
		return err
	}

	if err := r.renderManifests(doc.Kubernetes.Manifests, node.Key("kubernetes").Key("manifests"), whole); err != nil {
		return err
	}

	if err := r.renderHealthChecks(doc.Kubernetes.HealthChecks, node.Key("kubernetes").Key("healthchecks"), whole); err != nil {
		return err
	}

	return r.renderExtensions(doc.Common.SystemExtensions, node, whole)
}

func version(text string, cluster yamldoc.Node, of, example string) (string, error) {
	text = strings.TrimPrefix(text, "v")

	if _, err := semver.Parse(text); err != nil {
		return "", cluster.Key(of).Key("version").Errorf("%s.version must be a whole version such as %s", of, example)
	}

	return text, nil
}

// interval is nil unless the text is a positive duration.
func interval(text string, parent yamldoc.Node) (*durationpb.Duration, error) {
	switch parsed, err := time.ParseDuration(cmp.Or(text, "0")); {
	case err != nil || parsed < 0:
		return nil, parent.Key("interval").Errorf("interval is %q; it must be a duration such as 1h", text)
	case parsed == 0:
		return nil, nil
	default:
		return durationpb.New(parsed), nil
	}
}

func (r *renderer) renderManifests(manifests []manifest, list yamldoc.Node, whole scope) error {
	for i, m := range manifests {
		node, name := list.Item(i), cmp.Or(m.Name, m.File)

		text, file, err := r.content(m.File, &m.Inline, node, "inline")
		if err != nil {
			return err
		}

		if name == "" || manifestModes[m.Mode] == 0 {
			return node.Errorf("a manifest needs a name, and a mode of full or one-time")
		}

		res := omni.NewKubernetesManifestGroup(whole.patchID(i, name))
		res.Metadata().Annotations().Set(omni.AnnotationName, name)
		res.TypedSpec().Value.Data, res.TypedSpec().Value.Mode = text, manifestModes[m.Mode]

		if err = r.addScoped(res, whole, m.Descriptors, origin{at: node, owner: node, file: file}); err != nil {
			return err
		}
	}

	return nil
}

func (r *renderer) renderHealthChecks(checks []healthCheck, list yamldoc.Node, whole scope) error {
	for i, c := range checks {
		node := list.Item(i)

		text, file, err := r.content(c.File, &c.Job, node, "job")
		if err != nil {
			return err
		}

		every, err := interval(c.Interval, node)
		if err != nil {
			return err
		}

		if c.Name == "" && c.IDOverride == "" {
			return node.Errorf("a health check needs a name")
		}

		res := omni.NewKubernetesHealthCheck(cmp.Or(c.IDOverride, whole.patchPrefix+"-"+c.Name))
		res.TypedSpec().Value.Job, res.TypedSpec().Value.Interval = text, every

		if err := r.addScoped(res, whole, c.Descriptors, origin{at: node, owner: node, file: file}); err != nil {
			return err
		}
	}

	return nil
}
