// Package notify finds what a person should hear of, stores each such event, and delivers it to the webhook.
package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/controllers/internal/ledger"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/domain/printable"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/service/progress"
	"cleanslate.dev/cleanslate/internal/state/query"
)

const (
	// A wait that may end by itself is told of once it has lasted this long.
	longWait = 15 * time.Minute
	// One that needs a person can pass, too, if it was found in a moment in which a machine was changing.
	shortWait = 5 * time.Second
	// A disk can show up this late after a boot.
	lateDisk = 20 * time.Second
	// What ended longer ago than this is history, as when a server first gets a webhook.
	news = 24 * time.Hour
)

// NewWaits returns the controller that tells of teardowns which wait for a person.
func NewWaits() *job.Controller {
	var memory job.Memory[progress.Tracker]

	return job.New(job.Spec{
		Name:          "WaitEvents",
		Keys:          []resource.Type{omni.ClusterType},
		Triggers:      job.On(job.ItsCluster, progress.Inputs...),
		Outputs:       []resource.Type{resources.WebhookEventType},
		Run:           func(ctx context.Context, j *job.Job) error { return tellWaits(ctx, j, &memory) },
		ClusterScoped: true,
	})
}

// NewChanges returns a controller for each type whose resources are events in themselves.
func NewChanges() []*job.Controller {
	on := func(name string, typ resource.Type, run func(context.Context, *job.Job) error) *job.Controller {
		return job.New(job.Spec{Name: name, Keys: []resource.Type{typ}, Outputs: []resource.Type{resources.WebhookEventType}, Run: run})
	}

	return []*job.Controller{
		on("ReportEvents", resources.TeardownReportType, tellReport), on("DiskEvents", resources.OwnedDiskType, tellMissing),
		on("DebtEvents", resources.DebtType, tellDebt), on("RecordEvents", resources.WipeRecordType, tellRecord),
		on("BackupEvents", resources.EtcdScheduleType, tellBackup),
	}
}

// queue stores an event unless it has been. Its ID covers what it is about, and when that began.
func queue(ctx context.Context, j *job.Job, typ string, at *timestamppb.Timestamp, data *pb.WebhookPayload_Data) error {
	event := resources.NewWebhookEvent(object.Digest(fmt.Appendf(nil, "%q %d", []string{typ, data.Cluster, data.Teardown, data.Machine, data.Disk, data.Record, data.Reason}, at.AsTime().UnixNano())))
	event.Metadata().Labels().Set(omni.LabelCluster, data.Cluster)

	if data.Machine != "" {
		event.Metadata().Labels().Set(resources.LabelMachine, data.Machine)
	}

	data.Message = printable.Line(data.Message)
	spec := object.Spec(event)
	spec.Payload, spec.Queued = &pb.WebhookPayload{Type: typ, Timestamp: cmp.Or(at, j.Timestamp()), Data: data}, j.Timestamp()

	return j.Ensure(ctx, event)
}

// again ends a run that is to be repeated after some time, or when an input changes.
func again(ctx context.Context, j *job.Job, after time.Duration) error {
	j.Pause(ctx, after, j.Changed)

	return job.ErrAgainAtOnce
}

func tellWaits(ctx context.Context, j *job.Job, memory *job.Memory[progress.Tracker]) error {
	tracker := memory.Take(j)

	cluster, err := query.Find[*omni.Cluster](ctx, query.NoCopy(j), j.ID)
	if cluster == nil {
		return err
	}

	incarnation, err := query.Lookup(ctx, query.NoCopy(j), resources.NewIncarnation, j.ID)
	if request := teardown.OpenRequest(incarnation, j.Now()); request != nil {
		err = queue(ctx, j, "teardown.waiting", request.At, &pb.WebhookPayload_Data{
			Cluster: j.ID, Reason: "SecondPerson",
			Message: fmt.Sprintf("%s asks for the deletion of cluster %s; somebody else must run `cleanslate teardown approve %[2]s`", request.By, j.ID),
		})
	}

	if err != nil {
		return err
	}

	began := j.Now()

	if tracker, _, err = tracker.Update(ctx, query.NoCopy(j), cluster, j.Changes); err != nil {
		return err
	}

	if tracker.Progress.Phase == pb.ClusterPhase_CLUSTER_PHASE_TEARING_DOWN {
		memory.Keep(j, tracker)
	}

	status := tracker.Progress
	waits, next := teardownWaits(status), longWait

	for _, task := range waits {
		due := longWait
		if needsPerson(task.Blocker) {
			due = shortWait
		}

		if left := due - j.Since(task.Blocker.Since.AsTime()); left > 0 {
			next = min(next, left)
		} else {
			blocker := proto.CloneOf(task.Blocker)
			wait.Redact(blocker, "(see `cleanslate status`)")

			err = errors.Join(err, queue(ctx, j, "teardown.waiting", blocker.Since, &pb.WebhookPayload_Data{
				Cluster: j.ID, Machine: task.Machine, Disk: task.Disk, Reason: blocker.Reason,
				Message: fmt.Sprintf("the step %s of a teardown in cluster %s waits for %s; remedy: %s", task.Step, j.ID, blocker.WaitsFor, blocker.WayOut),
			}))
		}
	}

	if j.Rest = query.ShowInterval(progress.MachinesOf(status.Tasks), j.Since(began)); err != nil || len(waits) == 0 {
		return err
	}

	j.Pause(ctx, j.Rest, nil)

	return again(ctx, j, next)
}

// teardownWaits returns the oldest wait of each kind, so that a thousand machines which wait for the same are one event.
func teardownWaits(status *pb.WatchClusterResponse) []*pb.Task {
	oldest := map[string]*pb.Task{}

	for _, task := range status.Tasks {
		if task.Blocker == nil || !teardown.IsStep(task.Step) {
			continue
		}

		kind := task.Blocker.Reason
		// Each leaving machine has a teardown, and needs a decision, of its own.
		if status.Phase == pb.ClusterPhase_CLUSTER_PHASE_SHRINKING && needsPerson(task.Blocker) {
			kind += task.Machine
		}

		if other := oldest[kind]; other == nil || task.Blocker.Since.AsTime().Before(other.Blocker.Since.AsTime()) {
			oldest[kind] = task
		}
	}

	return slices.Collect(maps.Values(oldest))
}

func needsPerson(blocker *pb.Blocker) bool {
	return blocker.NeedsOperator || blocker.Reason == wait.Holds.Name
}

func tellReport(ctx context.Context, j *job.Job) error {
	res, err := query.Find[*resources.TeardownReport](ctx, query.NoCopy(j), j.ID)

	report := object.Spec(res)
	if report == nil || report.Request.GetForget() || j.Since(res.Metadata().Created()) > news {
		return err
	}

	message := "cluster " + report.Cluster + " is deleted"
	if report.Machine != "" {
		message = "machine " + report.Machine + " has left cluster " + report.Cluster
	}

	undone := len(teardown.Shortfalls(report)) > 0
	if undone {
		message += ", but NOT all of its plan was done; see `cleanslate report " + report.Cluster + "`"
	}

	return queue(ctx, j, "teardown.finished", report.Finished, &pb.WebhookPayload_Data{Cluster: report.Cluster, Machine: report.Machine, Teardown: j.ID, Undone: undone, Message: message})
}

func tellMissing(ctx context.Context, j *job.Job) error {
	res, err := query.Find[*resources.OwnedDisk](ctx, query.NoCopy(j), j.ID)

	owned := object.Spec(res)
	if owned.GetMissingSince() == nil {
		return err
	}

	if left := lateDisk - j.Since(owned.MissingSince.AsTime()); left > 0 {
		return again(ctx, j, left)
	}

	identity := disk.Describe(owned.Identity)

	return queue(ctx, j, "disk.missing", owned.MissingSince, &pb.WebhookPayload_Data{
		Cluster: omni.ClusterOf(res), Machine: owned.Machine, Disk: j.ID, Identity: identity,
		Message: fmt.Sprintf("the owned disk with %s of machine %s is missing or has changed; see `cleanslate status %s`", identity, owned.Machine, omni.ClusterOf(res)),
	})
}

func tellDebt(ctx context.Context, j *job.Job) error {
	res, err := query.Find[*resources.Debt](ctx, query.NoCopy(j), j.ID)

	debt := object.Spec(res)
	if !debt.GetOwed() || debt.Requested || debt.Paid || teardown.Closed(debt) {
		return err
	}

	return queue(ctx, j, "wipe.owed", timestamppb.New(res.Metadata().Created()), &pb.WebhookPayload_Data{
		Cluster: debt.Cluster, Machine: j.ID,
		Message: fmt.Sprintf("cluster %s has gone on without machine %s, which is still to be wiped or reset; see `cleanslate owed`", debt.Cluster, j.ID),
	})
}

// tellRecord goes by the signed record, which alone shows what has become of an owed wipe.
func tellRecord(ctx context.Context, j *job.Job) error {
	res, err := query.Find[*resources.WipeRecord](ctx, query.NoCopy(j), j.ID)

	record := object.Spec(res).GetRecord()
	if (record.GetOccasion() != ledger.OccasionReturn && record.GetOccasion() != ledger.OccasionClosedDebt) || j.Since(res.Metadata().Created()) > news {
		return err
	}

	wipe, typ, outcome := record.Wipe, "wipe.done", "is wiped"
	if wipe.Finished == nil {
		typ, outcome = "wipe.written_off", "was given up on, and is NOT wiped"
	}

	identity := disk.Describe(wipe.Identity)

	return queue(ctx, j, typ, timestamppb.New(res.Metadata().Created()), &pb.WebhookPayload_Data{
		Cluster: record.Cluster, Machine: wipe.Machine, Disk: wipe.OwnedDisk, Identity: identity, Record: j.ID,
		Message: fmt.Sprintf("the disk with %s of machine %s, which cluster %s owed a wipe, %s", identity, wipe.Machine, record.Cluster, outcome),
	})
}

// tellBackup tells of what would otherwise go unnoticed, since the cluster stays ready.
func tellBackup(ctx context.Context, j *job.Job) error {
	schedule, err := query.Lookup(ctx, j, resources.NewEtcdSchedule, j.ID)
	if schedule.GetBlocker() == nil {
		return err
	}

	return queue(ctx, j, "backup.failed", schedule.Blocker.Since, &pb.WebhookPayload_Data{
		Cluster: j.ID, Message: fmt.Sprintf("the scheduled backups of the etcd of cluster %s fail; see `cleanslate status %[1]s`", j.ID),
	})
}
