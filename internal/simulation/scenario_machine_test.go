//go:build simulation

package simulation

import (
	"context"
	"time"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/api/pb"
)

// startDeleting asks for the deletion, and does something before that or at some moment of it.
func (s *schedule) startDeleting(meanwhile func()) {
	s.disturb(2)

	if s.chance(3) {
		meanwhile()
		s.askToDelete()

		return
	}

	s.askToDelete()
	s.awaitMoment()
	meanwhile()
}

// awaitMoment returns at one of the next moments at which a fault could strike, or when there seem to be no more.
func (s *schedule) awaitMoment() {
	reached := make(chan struct{})

	s.arm(func(*machine) { close(reached) })

	select {
	case <-reached:
	case <-time.After(10 * time.Second):
	}
}

func (s *schedule) swapDisk(c cluster) {
	s.create(c)

	m := pick(s, s.machines...)

	s.startDeleting(func() {
		s.reserve(m)
		s.swap(m.quick)

		m.reserved = false
	})
	s.await(gone)
	s.settle()
}

func (s *schedule) loseWorker(c cluster) {
	s.create(c)
	s.lose(s.lastMachine())
}

func (s *schedule) loseControlPlanes(c cluster) {
	s.create(c)

	// A worker that rebooted now would have no API.
	for _, m := range s.machines[1:] {
		s.reserve(m)
	}

	s.lose(s.machines[0])
}

// lose has the deletion go on without a machine, which later comes back and is still owed its wipes.
func (s *schedule) lose(m *machine) {
	s.startDeleting(func() {
		s.reserve(m)
		s.log(m, "is lost")

		m.lost = true

		s.must(m.PowerOff())
	})

	abandons := s.chance(2)

	s.until("go on without "+m.name, func(ctx context.Context, api *client.Client) (err error) {
		if abandons {
			_, err = api.AbandonMachine(ctx, &pb.AbandonMachineRequest{Cluster: clusterName, Machine: m.uuid})
		} else {
			_, err = api.ConfirmPower(ctx, &pb.ConfirmPowerRequest{Machine: m.uuid, State: pb.PowerState_POWER_STATE_GONE})
		}

		// The machine may have been through already.
		if progress, _ := progressOf(ctx, api); err != nil && progress.GetPhase() == gone {
			return nil
		}

		return err
	})

	if s.chance(4) {
		s.awaitMoment()
	} else {
		s.await(gone)
	}

	s.disturb(2)
	s.log(m, "returns")
	s.must(m.PowerOn(!m.controlPlane || s.chance(2))) // a worker has no API without its control plane, and so boots from an ISO

	m.reserved, m.lost = false, false

	s.await(gone)
	s.settle()
}

// wipeByName erases a disk that no cluster owns, on a member or on a free machine.
func (s *schedule) wipeByName(c cluster) {
	m, onMember := s.lastMachine(), s.chance(2)

	if onMember {
		s.create(c)
	} else {
		s.fill(m.quick)

		m.mayReset = true
	}

	m.spared.asked = true

	s.disturb(3)
	s.request(&pb.PlanWipeRequest{
		Machine: m.uuid, Serials: []string{m.spared.serial},
		Method: pick(s, pb.WipeMethod_WIPE_METHOD_QUICK, pb.WipeMethod_WIPE_METHOD_FULL, pb.WipeMethod_WIPE_METHOD_BEST),
	})

	if onMember {
		s.tearDown()
	} else {
		s.settle()
	}
}

func (s *schedule) retire(cluster) {
	m := s.lastMachine()

	for _, d := range m.disks {
		s.fill(d)

		d.asked = true
	}

	m.mayReset, m.retiring = true, true

	s.disturb(3)
	s.request(&pb.PlanWipeRequest{Machine: m.uuid, Retire: true, Method: pb.WipeMethod_WIPE_METHOD_QUICK})
	s.settle()
}
