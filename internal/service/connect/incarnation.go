package connect

import (
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
	"cleanslate.dev/cleanslate/internal/domain/object"
)

// NewIncarnation returns a new incarnation of a cluster's name, and its secrets as they are stored.
func NewIncarnation(cluster string, secrets *machineconfig.Secrets, now time.Time) (*resources.Incarnation, *resources.ClusterSecret, error) {
	id := fmt.Sprintf("%s-%s-%s", cluster, now.UTC().Format("20060102-150405"), strings.ToLower(rand.Text()[:6]))
	incarnation, secret := resources.NewIncarnation(cluster), resources.NewClusterSecret(id)

	for _, res := range []resource.Resource{incarnation, secret} {
		res.Metadata().Labels().Set(omni.LabelCluster, cluster)
		res.Metadata().Labels().Set(resources.LabelIncarnation, id)
	}

	bundle, err := secrets.Marshal()
	object.Spec(incarnation).Id, object.Spec(secret).Bundle = id, bundle

	return incarnation, secret, err
}
