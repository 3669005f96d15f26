package e2e

import (
	"bytes"
	"context"
	"os"
	"strings"

	"github.com/cosi-project/runtime/api/v1alpha1"
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/omnipb"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/state/query"
)

const fixtures = "../service/template/testdata/"

// omnictl makes the calls that omnictl's commands are known to make.
type omnictl struct {
	*rig

	ctx   context.Context //nolint:containedctx // it bounds the whole test
	state state.State
	wire  v1alpha1.StateClient
}

func (r *rig) omnictl() omnictl {
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	r.Cleanup(cancel)

	c := r.client()

	return omnictl{rig: r, ctx: ctx, state: c.State, wire: v1alpha1.NewStateClient(c.Conn())}
}

// withFixtureIDs gives the machines the UUIDs of the recorded template.
func withFixtureIDs(o *lab.Options) {
	for i := range o.Spec.Machines {
		o.Spec.Machines[i].UUID = strings.Replace(uuidOf(i), "abcdef00", "11111111", 1)
	}
}

// preamble returns the API version, and the notifications as they are printed.
func (o omnictl) preamble() (uint32, string) {
	version, err := safe.StateGetByID[*omni.SysVersion](o.ctx, o.state, "current")
	require.NoError(o, err)

	notifications, err := query.List[*omni.Notification](o.ctx, o.state)
	require.NoError(o, err)

	var text strings.Builder

	for _, n := range notifications {
		text.WriteString(n.TypedSpec().Value.Title + ": " + n.TypedSpec().Value.Body + "\n")
	}

	return version.TypedSpec().Value.BackendApiVersion, text.String()
}

// replay sends the requests that omnictl was recorded making in the first sync of a template, and returns their resources.
func (o omnictl) replay(fixture string) []*v1alpha1.Resource {
	recorded, err := os.ReadFile(fixtures + fixture + "/create-requests.jsonl")
	require.NoError(o, err)

	var sent []*v1alpha1.Resource

	for line := range bytes.Lines(recorded) {
		var request v1alpha1.CreateRequest

		require.NoError(o, protojson.Unmarshal(line, &request))

		_, err = o.wire.Create(o.ctx, &request, grpc.UseCompressor("gzip"))
		require.NoError(o, err)

		sent = append(sent, request.Resource)
	}

	return sent
}

// survey returns what diff, sync, export and delete take for a cluster's own.
func (o omnictl) survey(cluster string) []resource.Resource {
	listed, err := query.Children(o.ctx, o.state, query.InCluster(cluster), append([]resource.Type{omni.MachineSetType, omni.MachineSetNodeType}, clusterspec.Attachments...)...)
	require.NoError(o, err)

	var own []resource.Resource

	for _, res := range listed {
		if res.Metadata().Owner() == "" && !object.HasLabel(res, omni.LabelAllocated) {
			own = append(own, res)
		}
	}

	return own
}

// remove is a batch of one: it watches the kind, tears down, destroys once no finalizer is left, and ends on the event.
func (o omnictl) remove(res resource.Resource) {
	ctx, cancel := context.WithCancel(o.ctx)
	defer cancel()

	events := make(chan state.Event)
	require.NoError(o, o.state.WatchKind(ctx, res.Metadata(), events, state.WithBootstrapContents(true)))

	_, err := o.state.Teardown(ctx, res.Metadata())
	require.NoError(o, err)

	for {
		select {
		case <-ctx.Done():
			require.FailNow(o, "it was never destroyed", res.Metadata())
		case event := <-events:
			require.NoError(o, event.Error)

			switch md := event.Resource.Metadata(); {
			case md.ID() != res.Metadata().ID():
			case event.Type == state.Destroyed:
				return
			case object.IsTearingDown(event.Resource) && md.Finalizers().Empty():
				if err = o.state.Destroy(ctx, md); !state.IsNotFoundError(err) {
					require.NoError(o, err)
				}
			}
		}
	}
}

// awaitHealthy is `cluster status`, and returns the sets' and the machines' statuses.
func (o omnictl) awaitHealthy(cluster string) ([]*omni.MachineSetStatus, []*omni.ClusterMachineStatus) {
	for _, kind := range []string{"ControlPlane", "LoadBalancer", "KubernetesUpgrade", "TalosUpgrade"} {
		events := make(chan state.Event, 1)

		require.NoError(o, o.state.WatchKind(o.ctx, object.Kind(kind+"Statuses.omni.sidero.dev"), events, state.WithBootstrapContents(true)))
		require.Equal(o, state.Bootstrapped, (<-events).Type)
	}

	_, err := safe.StateWatchFor[*omni.ClusterStatus](o.ctx, o.state, omni.NewClusterStatus(cluster).Metadata(), state.WithCondition(func(res resource.Resource) (bool, error) {
		status, ok := res.(*omni.ClusterStatus)

		return ok && status.TypedSpec().Value.Ready && status.TypedSpec().Value.Phase == omnipb.ClusterStatusSpec_PHASE_RUNNING, nil
	}))
	require.NoError(o, err, o.run("status", cluster).out)

	sets, err := query.List[*omni.MachineSetStatus](o.ctx, o.state, query.InCluster(cluster))
	require.NoError(o, err)

	machines, err := query.List[*omni.ClusterMachineStatus](o.ctx, o.state, query.InCluster(cluster))
	require.NoError(o, err)

	for _, set := range sets {
		require.True(o, set.TypedSpec().Value.Ready && set.TypedSpec().Value.Phase == omnipb.MachineSetStatusSpec_PHASE_RUNNING, set.Metadata().ID())
	}

	return sets, machines
}
