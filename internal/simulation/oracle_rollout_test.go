//go:build simulation

package simulation

import (
	"cleanslate.dev/cleanslate/api/resources"
)

func (s *schedule) checkSlots() {
	if !s.oracle.rolling {
		return
	}

	var holders []*machine

	for _, res := range s.durable(resources.MachineConfigType) {
		if res.(*resources.MachineConfig).TypedSpec().Value.Roll.GetGranted() {
			holders = append(holders, s.machine(res.Metadata().ID()))
		}
	}

	if len(holders) > 1 {
		s.violate(outOfTurn+"%v are changed at once", holders)
	}
}

func (s *schedule) checkMayUpgrade(m *machine) {
	for _, other := range s.machines {
		if s.oracle.rolling && !m.controlPlane && other.controlPlane && !other.isUpgraded() {
			s.violate(outOfTurn+"%v is upgraded before the control plane %v", m, other)
		}
	}
}

func (m *machine) isUpgraded() bool { return "v"+m.Installation().Version.String() == nextTalos }
