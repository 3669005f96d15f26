package step

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/controllers/internal/job"
)

const (
	// Talos accepts a reset or reboot that it then drops, so one that shows no effect is sent again after this long.
	ResendAfter = 10 * time.Second
	// A machine that comes back from this many boots no better off needs a person.
	MaxBoots = 3
)

// IsPending tells whether a call that ends this boot was sent so lately that it may yet take effect.
func IsPending(act *pb.BootAct, boot string, now time.Time) bool {
	return act.GetFromBootId() == boot && now.Sub(act.Sent.AsTime()) < ResendAfter
}

// NextBoot returns the record of a call that is about to end this boot, or nil if too many boots were tried.
func NextBoot(last *pb.BootAct, boot string, now time.Time) *pb.BootAct {
	act := &pb.BootAct{FromBootId: boot, Sent: timestamppb.New(now), Attempts: last.GetAttempts()}

	if last.GetFromBootId() != boot {
		act.Attempts++
	}

	if act.Attempts > MaxBoots {
		return nil
	}

	return act
}

func RebootOf(act *pb.BootAct, timeout time.Duration, forcing func() error) job.Reboot {
	return job.Reboot{FromBoot: act.GetFromBootId(), Sent: act.GetSent().AsTime(), Timeout: timeout, Forcing: forcing}
}
