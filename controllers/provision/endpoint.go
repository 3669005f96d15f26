package provision

import (
	"context"
	"fmt"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/policy"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/service/memberconfig"
)

// moveEndpoint gives a cluster that is up another endpoint, once that is seen to answer. The rollout brings it to the machines.
func (c *instance) moveEndpoint(ctx context.Context, controlPlanes []memberconfig.Subject) error {
	if cluster, _, err := changeableSince(ctx, c.Job, c.sync); cluster == nil || !cluster.Metadata().Version().Equal(c.cluster.Metadata().Version()) {
		return err
	}

	machine, found := memberconfig.EndpointMachine(controlPlanes)
	if !found {
		return wait.NoControlPlane
	}

	endpoint, err := machine.Endpoint()
	if err != nil {
		return err
	}

	if endpoint != c.spec.Endpoint {
		if err = c.checkEndpoint(ctx, machine, endpoint); err != nil {
			return wait.NewEndpoint.About(endpoint).Because(err)
		}
	}

	return c.change(ctx, func(s *pb.IncarnationSpec) {
		if clusterspec.MoveEndpoint(s, endpoint); machine.Ready() {
			s.BootstrapMachine = machine.Declared.ID()
		}
	})
}

// checkEndpoint takes Talos's word for the API server of a control plane that has no other endpoint before it.
func (c *instance) checkEndpoint(ctx context.Context, machine memberconfig.Subject, endpoint string) error {
	declared, err := policy.Endpoint(c.cluster)

	switch {
	case err != nil:
		return err
	case declared != "":
		return connect.CheckEndpoint(ctx, c, c.spec, endpoint)
	case !machine.Ready():
		return fmt.Errorf("machine %s is not ready", machine.Declared.ID())
	case clusterspec.EndpointHost(endpoint) != connect.Host(machine.Machine) && !machine.Current():
		return fmt.Errorf("machine %s has yet to get that address", machine.Declared.ID())
	default:
		return nil
	}
}
