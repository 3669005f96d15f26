//go:build simulation

package simulation

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"cleanslate.dev/cleanslate/internal/simulation/seeded"
)

const (
	lostRequest       = "fault: lost request"
	lostReply         = "fault: lost reply"
	serverKilled      = "fault: server killed"
	serverFrozen      = "fault: server frozen"
	partitioned       = "fault: partition"
	brokenConnections = "fault: broken connections"
	rebooted          = "fault: reboot with other disk names"
	powerCut          = "fault: power cut"
)

var faultNames = []string{lostRequest, lostReply, serverKilled, serverFrozen, partitioned, brokenConnections, rebooted, powerCut}

// place is a kind of moment at which a fault can strike.
type place int

const (
	atServer place = iota
	beforeCall
	afterCall
	inAgent
)

// armed is a fault that strikes at the nth moment of its kind.
type armed struct {
	place place
	n     int
	// strike gets the machine at which that moment is, or any. It must not wait.
	strike func(m *machine)
	// loses makes the call fail.
	loses bool
}

type faults struct {
	armed []*armed
	// lasting counts those that have struck, and are not over yet.
	lasting sync.WaitGroup
	frozen  bool
}

// reach lets the faults strike whose moment has come, and tells whether a call is lost.
func (s *schedule) reach(at place, m *machine) (lost bool) {
	var due []*armed

	s.faults.armed = slices.DeleteFunc(s.faults.armed, func(f *armed) bool {
		if f.place == at {
			if f.n--; f.n < 0 {
				due = append(due, f)
			}
		}

		return f.n < 0
	})

	for _, f := range due {
		f.strike(cmp.Or(m, pick(s, s.machines...)))
		lost = lost || f.loses
	}

	// A freeze holds a goroutine only where it waits.
	if len(due) > 0 {
		time.Sleep(time.Microsecond)
	}

	return lost
}

// arm has something happen at one of the next moments. A step of a story has some 3 calls and 60 points for each machine.
func (s *schedule) arm(strike func(*machine)) {
	s.armAt(pick(s, atServer, atServer, atServer, beforeCall, afterCall, inAgent), strike, false)
}

func (s *schedule) armAt(at place, strike func(*machine), loses bool) {
	moments := map[place]int{atServer: 100, beforeCall: 5, afterCall: 5, inAgent: 5}[at] * len(s.machines)

	s.faults.armed = append(s.faults.armed, &armed{place: at, n: s.IntN(moments) >> s.IntN(2), strike: strike, loses: loses})
}

// disturb arms up to so many faults.
func (s *schedule) disturb(most int) {
	for range s.IntN(most + 1) {
		switch s.IntN(9) {
		case 0:
			s.armAt(beforeCall, func(*machine) { s.cover(lostRequest) }, true)
		case 1:
			s.armAt(afterCall, func(*machine) { s.cover(lostReply) }, true)
		default:
			s.arm(pick(s, s.crash, s.crash, s.reboot, s.cutPower, s.breakConnections, s.partition, s.freeze))
		}
	}
}

// calm calls off the faults that have yet to strike, and waits for the end of the others.
func (s *schedule) calm() {
	s.faults.armed = nil
	s.faults.lasting.Wait()
}

// last runs the part of a fault that takes time.
func (s *schedule) last(f func()) {
	s.faults.lasting.Add(1)

	s.spawn("fault", func() {
		defer s.faults.lasting.Done()

		f()
	})
}

// leader returns the server that does the work, unless that is killed or frozen.
func (s *schedule) leader() *process {
	if p := s.servers.leader; p != nil && !p.killed && !s.faults.frozen {
		return p
	}

	return nil
}

func (s *schedule) crash(*machine) {
	if p := s.leader(); p != nil {
		s.cover(serverKilled)
		s.kill(p)
		s.last(func() { s.restart(p, s.upTo(15*time.Second)) })
	}
}

func (s *schedule) freeze(*machine) { s.freezeFor(s.upTo(30 * time.Second)) }

func (s *schedule) freezeFor(d time.Duration) {
	p := s.leader()
	if p == nil {
		return
	}

	s.cover(serverFrozen)
	s.faults.frozen = true

	s.last(func() {
		p.Freeze()
		time.Sleep(d)
		s.log(p.name, "is thawed")
		seeded.Thaw()

		s.faults.frozen = false
	})
}

func (s *schedule) cutOff(address string, d time.Duration) {
	if p := s.leader(); p != nil {
		s.log(p.name, "is cut off from", address, "for", d)

		heal := s.network.Partition(p.name, address)

		s.last(func() {
			time.Sleep(d)
			heal()
		})
	}
}

func (s *schedule) partition(m *machine) {
	s.cover(partitioned)
	s.cutOff(m.address, s.upTo(time.Minute))
}

func (s *schedule) breakConnections(m *machine) {
	s.cover(brokenConnections)
	s.network.Reset(m.address)
}

// withPower gives a fault a machine's power to itself, if the machine is on.
func (s *schedule) withPower(m *machine, name string, f func()) {
	if m.reserved {
		return
	}

	m.reserved = true

	s.last(func() {
		defer func() { m.reserved = false }()

		if m.IsOn() {
			s.log(m, "loses power")
			s.cover(name)

			m.interrupted = true

			s.network.Reset(m.address)
			f()
		}
	})
}

func (s *schedule) reboot(m *machine) {
	s.withPower(m, rebooted, func() {
		// A machine that has just gone down by itself is off.
		if m.IsOn() {
			s.must(m.Reboot(true))
		}
	})
}

func (s *schedule) cutPower(m *machine) {
	s.withPower(m, powerCut, func() {
		s.must(m.PowerOff())
		time.Sleep(s.upTo(30 * time.Second))
		s.must(m.PowerOn(false))
	})
}

// reserve waits until no fault has a machine's power, and keeps others away from it.
func (s *schedule) reserve(m *machine) {
	for m.reserved {
		time.Sleep(time.Second)
	}

	m.reserved = true
}
