//go:build simulation

package simulation

import (
	"bytes"
	"os"
	"slices"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"

	"cleanslate.dev/cleanslate/internal/lab/story"
	"cleanslate.dev/cleanslate/internal/state/store"
)

// Each violation of a safety rule starts with one of these.
const (
	wrongWrite = "wrong write: "
	noIntent   = "no intent: "
	falseDone  = "false done: "
	outOfTurn  = "out of turn: "
	stuck      = "stuck: "
)

// oracle holds the disks' bytes and the durable state against the safety rules. It uses none of the product's judgement.
type oracle struct {
	seal   *store.Seal
	opened map[string]resource.Resource
	// judged has the claims that have been checked.
	judged map[resource.Resource]bool
	// since is when the operator last asked for a machine to be configured. An older claim of a reset says nothing of the present.
	since      time.Time
	bootstraps int
	// rolling is set once a change has been declared that goes to one machine at a time.
	rolling bool
}

// inspect reads a machine's disks, and judges any write.
func (s *schedule) inspect(m *machine) {
	for _, d := range m.disks {
		if d.removed {
			continue
		}

		content, err := os.ReadFile(m.ImagePath(d.slot))
		if s.must(err); bytes.Equal(content, d.content) {
			continue
		}

		s.log(d, "has been written")
		d.hold(content)

		switch {
		case !d.asked:
			s.violate(wrongWrite+"nobody has asked to wipe %v", d)
		case !d.intended:
			s.violate(noIntent+"%v was written before that was stored", d)
		}
	}
}

func (s *schedule) beforeCall(m *machine, method string) {
	switch method {
	case "ContainerRun":
		m.containers++
	case "BlockDeviceWipe":
		s.audit()
	case "Reset":
		s.checkMayReset(m)
	case "ApplyConfiguration":
		s.checkSlots()
	case "Upgrade":
		s.checkSlots()
		s.checkMayUpgrade(m)
	}
}

func (s *schedule) beforeAgent(m *machine, args []string) {
	if slices.Contains(args, "scan") || slices.Contains(args, "--dry-run") {
		return
	}

	if s.audit(); slices.Contains(args, "--mounted") {
		s.checkMayReset(m)
	}
}

func (s *schedule) checkMayReset(m *machine) {
	if !m.mayReset {
		s.violate(wrongWrite+"nobody has asked to reset %v", m)
	}
}

func (s *schedule) afterCall(m *machine, method string, err error) {
	switch method {
	case "ContainerRun":
		m.containers--

		s.inspect(m)
	case "BlockDeviceWipe":
		s.inspect(m)
	case "Bootstrap":
		if err == nil {
			s.oracle.bootstraps++
		}

		if s.oracle.bootstraps > 1 {
			s.violate(wrongWrite + "the cluster was bootstrapped twice")
		}
	}
}

// hasConfig searches a machine's system disk for a configuration.
func (s *schedule) hasConfig(m *machine) bool {
	found, err := story.Count(m.ImagePath("sda"), "version: v1alpha1")
	s.must(err)

	return found > 0
}
