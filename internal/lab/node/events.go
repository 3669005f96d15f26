package node

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/api/machine"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
)

// eventLog is the events of one boot.
type eventLog struct {
	mu      sync.Mutex
	events  []event
	changed chan struct{}
}

type event struct {
	id, actor string
	at        time.Time
	payload   proto.Message
}

func (l *eventLog) publish(actor string, payload proto.Message) {
	l.mu.Lock()
	defer l.mu.Unlock()

	now := time.Now()
	l.events = append(l.events, event{id: fmt.Sprintf("%010x%010x", now.Unix(), len(l.events)), actor: actor, at: now, payload: payload})

	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
}

// all returns the events so far, and a channel that closes at the next.
func (l *eventLog) all() ([]event, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()

	if l.changed == nil {
		l.changed = make(chan struct{})
	}

	return l.events, l.changed
}

func firstWanted(events []event, req *machine.EventsRequest) int {
	if tail := int(req.GetTailEvents()); tail < 0 {
		return 0
	} else if tail > 0 {
		return max(0, len(events)-tail)
	}

	since := time.Now().Add(-time.Duration(req.GetTailSeconds()) * time.Second)

	if i := slices.IndexFunc(events, func(e event) bool { return e.at.After(since) || (req.GetTailId() != "" && e.id > req.GetTailId()) }); i >= 0 {
		return i
	}

	return len(events)
}

func (s machineService) Events(req *machine.EventsRequest, stream machine.MachineService_EventsServer) error {
	events, _ := s.events.all()
	next := firstWanted(events, req)

	if err := stream.Send(&machine.Event{}); err != nil {
		return err
	}

	for {
		// The end is noted before the events are read, so that the last ones of a sequence still go out.
		ended := stream.Context().Err()
		events, changed := s.events.all()

		for ; next < len(events); next++ {
			if e := events[next]; req.GetWithActorId() == "" || req.GetWithActorId() == e.actor {
				if err := e.send(stream); err != nil {
					return err
				}
			}
		}

		if ended != nil {
			return ended
		}

		select {
		case <-stream.Context().Done():
		case <-changed:
		}
	}
}

func (e event) send(stream machine.MachineService_EventsServer) error {
	value, err := proto.Marshal(e.payload)
	if err != nil {
		return err
	}

	return stream.Send(&machine.Event{
		Id: e.id, ActorId: e.actor,
		Data: &anypb.Any{TypeUrl: "talos/runtime/" + string(proto.MessageName(e.payload)), Value: value},
	})
}
