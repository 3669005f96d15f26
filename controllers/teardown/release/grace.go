package release

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// countFrom returns the time from which a machine's pods have been seen to be stopping. It starts again with each
// boot and each loss of contact, since nothing shows that the pods got any of the time in between.
func countFrom(last *pb.Stopping, boot string, machine *pb.MachineSpec, now time.Time) *pb.Stopping {
	if last.GetSince() != nil && last.BootId == boot && last.Sighting == machine.GetSighting() {
		return last
	}

	return &pb.Stopping{Since: timestamppb.New(now), BootId: boot, Sighting: machine.GetSighting(), GracePeriod: last.GetGracePeriod()}
}

// timeToStop is how long after countFrom a machine is rebooted.
func timeToStop(stopping *pb.Stopping, kubelet time.Duration) time.Duration {
	return stopTime + max(stopping.GetGracePeriod().AsDuration(), kubelet)
}

// kubeletGrace returns what a configuration gives the pods at a shutdown, if it sets that.
func kubeletGrace(live config.Provider) time.Duration {
	text, _ := live.Machine().Kubelet().ExtraConfig()["shutdownGracePeriod"].(string)
	grace, _ := time.ParseDuration(text) // the kubelet would not have started with one that is faulty

	return grace
}

func (r *release) storeStopping(ctx context.Context, stopping *pb.Stopping) error {
	if proto.Equal(stopping, r.spec.Stopping) {
		return nil
	}

	r.spec.Stopping = stopping

	return job.Change(ctx, r.Job, resources.NewDiskRelease, r.ID, func(s *pb.DiskReleaseSpec) { s.Stopping = stopping })
}

// noteGrace stores the longest grace period of some pods. While Kubernetes does not answer, it is asked again each time.
func (r *release) noteGrace(ctx context.Context, pods []string) error {
	if r.spec.Stopping.GetGracePeriod() != nil {
		return nil
	}

	t, err := query.LoadTeardown(ctx, query.NoCopy(r), resources.TeardownOf(r.res))
	if err != nil {
		return err
	}

	incarnation, err := query.Lookup(ctx, r, resources.NewIncarnation, omni.ClusterOf(r.res))
	if err != nil {
		return err
	}

	stopping, planned := proto.CloneOf(cmp.Or(r.spec.Stopping, &pb.Stopping{})), t.GetPlan().GetMachines()

	if i := slices.IndexFunc(planned, func(m *pb.MachinePlan) bool { return m.Id == r.ID }); i >= 0 {
		stopping.GracePeriod = planned[i].Drain.GetGracePeriod()
	}

	if stopping.GracePeriod == nil && incarnation.GetCameUp() {
		stopping.GracePeriod = r.askForGrace(ctx, incarnation, pods)
	}

	return r.storeStopping(ctx, stopping)
}

// askForGrace returns nil if Kubernetes does not say. It may be gone by now, which must not hold up the wipe.
func (r *release) askForGrace(ctx context.Context, incarnation *pb.IncarnationSpec, pods []string) *durationpb.Duration {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()

	cluster, err := connect.Kubernetes(ctx, r, omni.ClusterOf(r.res), incarnation)
	if err != nil {
		return nil
	}

	defer cluster.Close()

	longest, err := cluster.LongestGrace(ctx, pods)
	if err != nil {
		return nil
	}

	return durationpb.New(longest)
}

// outwait waits for something to stop, and reboots the machine if it does not.
func (r *release) outwait(ctx context.Context, w *wait.Error) error {
	if !r.node.Configured {
		return w.Try(wait.Advise("reboot the machine")).Else(r.giveUp()...)
	}

	live, err := r.node.Config(ctx)
	if err != nil {
		return err
	}

	machine, err := query.Lookup(ctx, query.NoCopy(r), resources.NewMachine, r.ID)
	if err != nil {
		return err
	}

	stopping := countFrom(r.spec.Stopping, r.boot, machine, r.Now())
	if err := r.storeStopping(ctx, stopping); err != nil {
		return err
	}

	// A machine that has only just come back is not yet known to have been away.
	limit := timeToStop(stopping, kubeletGrace(live))
	if r.Since(stopping.Since.AsTime()) < limit || machine.GetMode() != pb.MachineMode_MACHINE_MODE_CONFIGURED {
		return w.Try(wait.Advise("the machine is rebooted if this takes "+limit.String()), wait.Talosctl("to end it sooner", "reboot"))
	}

	return r.reboot(ctx, nil, w.Try(wait.Advise("stop it by hand with talosctl")).Else(r.giveUp()...))
}
