package notify

import (
	"context"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"
	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/encoding/protojson"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/printable"
	"cleanslate.dev/cleanslate/internal/infra/webhook"
	"cleanslate.dev/cleanslate/internal/state/query"
)

const (
	firstRetry   = time.Second
	longestRetry = time.Hour
	// An event is tried and kept for this long. It outlasts news, so nothing that has ended is told of twice.
	kept = 7 * 24 * time.Hour
	// sentAtOnce spares a receiver the burst of a large teardown.
	sentAtOnce = 4
)

// NewDelivery returns the controller that sends each event until the receiver has taken it, and removes it when it is old.
func NewDelivery(sender *webhook.Sender) *job.Controller {
	turns := semaphore.NewWeighted(sentAtOnce)

	return job.New(job.Spec{
		Name:    "WebhookDelivery",
		Keys:    []resource.Type{resources.WebhookEventType},
		Outputs: []resource.Type{resources.WebhookEventType},
		Run:     func(ctx context.Context, j *job.Job) error { return deliver(ctx, j, sender, turns) },
	})
}

// retryDelay doubles with each attempt that has failed.
func retryDelay(attempts uint32) time.Duration {
	return min(firstRetry<<min(attempts-1, 20), longestRetry)
}

func deliver(ctx context.Context, j *job.Job, sender *webhook.Sender, turns *semaphore.Weighted) error {
	event, err := query.Lookup(ctx, j, resources.NewWebhookEvent, j.ID)
	if event == nil {
		return err
	}

	left := kept - j.Since(event.Queued.AsTime())
	if left <= 0 {
		return job.Remove(ctx, j, resources.NewWebhookEvent(j.ID))
	}

	if event.Delivered {
		return again(ctx, j, left)
	}

	if due := retryDelay(event.Attempts) - j.Since(event.LastAttempt.AsTime()); event.Attempts > 0 && due > 0 {
		return again(ctx, j, min(due, left))
	}

	body, err := protojson.Marshal(event.Payload)
	if err != nil {
		return err
	}

	if err = turns.Acquire(ctx, 1); err != nil {
		return err
	}

	defer turns.Release(1)

	failure := sender.Send(ctx, j.ID, printable.Escaped(body), j.Now())
	if ctx.Err() != nil {
		return ctx.Err()
	}

	if failure != nil {
		j.Log().Warn("the webhook has failed", zap.String("event", j.ID), zap.Error(failure))
	}

	return job.Change(ctx, j, resources.NewWebhookEvent, j.ID, func(s *pb.WebhookEventSpec) {
		if s.Attempts, s.LastAttempt, s.Delivered, s.Failure = s.Attempts+1, j.Timestamp(), failure == nil, ""; failure != nil {
			s.Failure = failure.Error()
		}
	})
}
