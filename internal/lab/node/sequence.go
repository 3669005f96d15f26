package node

import (
	"context"
	"time"

	"github.com/google/uuid"
	"github.com/siderolabs/talos/pkg/machinery/api/common"
	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"go.uber.org/zap"
)

const (
	sequenceInstall  = "install"
	sequenceUpgrade  = "upgrade"
	sequenceReboot   = "reboot"
	sequenceShutdown = "shutdown"
	sequenceReset    = "reset"
)

// These are far shorter than on hardware, but long enough that an accepted call is visibly not a finished one.
const (
	settleTime  = 200 * time.Millisecond
	downTime    = 300 * time.Millisecond
	failureTime = time.Second
	unmountTime = 2 * time.Second
)

// sequence is a way for a boot to end.
type sequence struct {
	name string
	// takeover displaces a running sequence. Without it, a sequence that finds another is dropped.
	takeover bool
	phases   []phase
	// offline runs when the API is gone, so no caller learns of its failure.
	offline  func(context.Context) error
	powerOff bool
	// forced stops no service first.
	forced bool
}

type phase struct {
	name, task string
	run        func(context.Context) error
}

// begin runs a sequence in the background and returns its actor ID, even if it will not run.
func (b *boot) begin(s sequence) string {
	actor := uuid.NewString()

	b.update(func(v *view) {
		if v.sequence != "" && !s.takeover {
			b.events.publish("", failure(s.name, common.Code_LOCKED, "another sequence is running"))

			return
		}

		if v.cancelSequence != nil {
			v.cancelSequence()
		}

		ctx, cancel := context.WithCancel(b.ctx)
		v.sequence, v.cancelSequence = s.name, cancel

		go func() {
			defer cancel()

			b.run(ctx, actor, s)
		}()
	})

	return actor
}

func failure(name string, code common.Code, message string) *machine.SequenceEvent {
	return &machine.SequenceEvent{Sequence: name, Action: machine.SequenceEvent_NOOP, Error: &common.Error{Code: code, Message: message}}
}

func (b *boot) run(ctx context.Context, actor string, s sequence) {
	b.events.publish(actor, &machine.SequenceEvent{Sequence: s.name, Action: machine.SequenceEvent_START})

	pause(ctx, settleTime)

	if b.hangs.Load() && !s.forced {
		<-ctx.Done()
	}

	// Talos waits in vain for the volume to be unmounted. A reset then cannot drop its partition from the kernel, and so reboots.
	if b.varIsShutDown.Load() && !s.forced {
		pause(ctx, unmountTime)

		s.powerOff = s.name == sequenceShutdown
	}

	if err := b.runPhases(ctx, actor, s.phases); err != nil {
		b.events.publish(actor, &machine.SequenceEvent{Sequence: s.name, Action: machine.SequenceEvent_STOP})

		if ctx.Err() != nil {
			b.events.publish(actor, failure(s.name, common.Code_CANCELED, err.Error()))

			return
		}

		b.events.publish(actor, failure(s.name, common.Code_FATAL, err.Error()))

		// A fatal error reboots the machine, whatever was asked for.
		s.offline, s.powerOff = func(context.Context) error { return err }, false

		if !pause(ctx, failureTime) {
			return
		}
	} else {
		b.events.publish(actor, &machine.PhaseEvent{Phase: "stopEverything", Action: machine.PhaseEvent_START})
		b.events.publish(actor, &machine.TaskEvent{Task: "stopAllServices", Action: machine.TaskEvent_START})
	}

	b.finish(ctx, s)
}

func (b *boot) runPhases(ctx context.Context, actor string, phases []phase) error {
	for _, p := range phases {
		if ctx.Err() != nil {
			break
		}

		b.events.publish(actor, &machine.PhaseEvent{Phase: p.name, Action: machine.PhaseEvent_START})
		b.events.publish(actor, &machine.TaskEvent{Task: p.task, Action: machine.TaskEvent_START})

		err := p.run(ctx)

		b.events.publish(actor, &machine.TaskEvent{Task: p.task, Action: machine.TaskEvent_STOP})
		b.events.publish(actor, &machine.PhaseEvent{Phase: p.name, Action: machine.PhaseEvent_STOP})

		if err != nil {
			return err
		}
	}

	return ctx.Err()
}

// finish takes the machine down, and up again unless it is to stay off.
func (b *boot) finish(ctx context.Context, s sequence) {
	b.whilePowered(ctx, func() {
		b.stopSupervisor()

		if s.offline == nil {
			return
		}

		if err := s.offline(ctx); err != nil {
			b.log.Warn("sequence failed, rebooting", zap.String("sequence", s.name), zap.Error(err))

			s.powerOff = false
		}
	})

	if !s.powerOff {
		pause(ctx, downTime)
	}

	b.whilePowered(ctx, func() {
		b.halt()

		if s.powerOff {
			b.log.Info("powered off")
		} else if err := b.node.start(false); err != nil {
			b.log.Error("the machine did not come back", zap.Error(err))
		}
	})
}

// whilePowered runs step unless the sequence was displaced or the power was cut, and holds off the latter.
func (b *boot) whilePowered(ctx context.Context, step func()) {
	b.node.power.Lock()
	defer b.node.power.Unlock()

	if ctx.Err() == nil {
		step()
	}
}
