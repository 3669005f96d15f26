//go:build simulation

package simulation

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"time"

	"cleanslate.dev/cleanslate/internal/lab"
)

// diskSize is so small that every kind of wipe leaves nothing but zeroes.
const diskSize = 64 << 10

// disk is one piece of hardware, and what the oracle knows of it.
type disk struct {
	machine      *machine
	slot, serial string
	// content is what it held when it was last read.
	content []byte
	// history has each time at which it became blank, or ceased to be.
	history []change
	// asked is set while the operator wants it wiped, and intended once the state has durably had the intent to.
	asked, intended bool
	// due is set from its filling until its wipe has been accounted for.
	due, removed bool
	// rebinds counts the operator's calls to have it wiped anew, and rebound is when the last that succeeded was made.
	rebinds int
	rebound time.Time
}

type change struct {
	at    time.Time
	blank bool
}

func (d *disk) String() string { return "disk " + d.serial }

func (m *machine) addDisk(slot, kind string) *disk {
	d := &disk{machine: m, slot: slot, serial: kind + "-" + m.name, content: make([]byte, diskSize), history: []change{{blank: true}}}
	m.disks = append(m.disks, d)

	return d
}

func (d *disk) hold(content []byte) {
	d.content, d.history = content, append(d.history, change{time.Now(), bytes.Count(content, []byte{0}) == len(content)})
}

func (d *disk) wasBlank(at time.Time) (blank bool) {
	for _, c := range d.history {
		if !c.at.After(at) {
			blank = c.blank
		}
	}

	return blank
}

// filled returns when it was last given data, or the zero time.
func (d *disk) filled() (at time.Time) {
	for _, c := range d.history {
		if !c.blank {
			at = c.at
		}
	}

	return at
}

// fill gives a disk data, which nobody has asked to wipe. Talos recognises it on every other disk.
func (s *schedule) fill(d *disk) {
	content := bytes.Repeat(fmt.Appendf(nil, "%-63s\n", fmt.Sprint("data on ", d, " ", s.Uint32())), diskSize/64)
	if s.chance(2) {
		copy(content, "bluestore block device\n")
	}

	s.log(d, "is filled")
	s.must(os.WriteFile(d.machine.ImagePath(d.slot), content, 0o600))

	d.asked, d.intended, d.due = false, false, true
	d.hold(content)
}

// swap takes a disk out of a machine, and puts somebody else's in its slot.
func (s *schedule) swap(d *disk) *disk {
	m := d.machine
	s.must(m.PowerOff())
	s.inspect(m)

	d.removed = true
	stranger := m.addDisk(d.slot, "stranger")
	stranger.removed = true

	s.must(errors.Join(m.ReplaceDisk(d.slot, lab.DiskSpec{Serial: stranger.serial}), m.PowerOn(false)))
	s.fill(stranger)

	stranger.removed = false

	return stranger
}
