package power

import (
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/infra/talos"
)

// The states, by shorter names.
const (
	Unknown  = pb.PowerState_POWER_STATE_UNKNOWN
	Running  = pb.PowerState_POWER_STATE_RUNNING
	Stopping = pb.PowerState_POWER_STATE_STOPPING
	Stopped  = pb.PowerState_POWER_STATE_STOPPED
	Gone     = pb.PowerState_POWER_STATE_GONE
)

// Unreachable tells whether a machine cannot be reached.
func Unreachable(m *pb.MachineSpec) bool {
	return m.GetMode() == pb.MachineMode_MACHINE_MODE_UNREACHABLE
}

// Is tells whether a machine is in a state.
func Is(m *pb.MachineSpec, state pb.PowerState) bool { return m.GetPower().GetState() == state }

// IsOff tells whether a machine is known to write to no disk.
func IsOff(m *pb.MachineSpec) bool { return Is(m, Stopped) || Is(m, Gone) }

// Known tells whether somebody's word says anything.
func Known(word *pb.Power) bool { return word != nil && word.State != Unknown }

// Judge sets a machine's power from all else that is known of it. Its own answer counts first, and ends all that
// others have said.
func Judge(m *pb.MachineSpec) {
	word := &pb.Power{State: Unknown, Detail: "it has no provider, and nobody has confirmed its state"}

	if !Unreachable(m) {
		m.Reading, m.Confirmed = nil, nil
	}

	// An instance that was started again has outdated the operator's word, even if it never answers.
	if m.Reading.GetState() == Running || m.Reading.GetState() == Stopping {
		m.Confirmed = nil
	}

	switch {
	case m.Stage == talos.StageShuttingDown:
		word = &pb.Power{State: Stopping, Detail: "Talos says that it is shutting down"}
	case !Unreachable(m):
		word = &pb.Power{State: Running, Detail: "Talos answers"}
	case m.Dispute != nil && !m.Dispute.OtherHardware:
		m.Confirmed, word = nil, &pb.Power{State: Running, Detail: "Talos answers, but " + m.Dispute.Found}
	case m.Confirmed != nil && !Known(m.Reading):
		word = m.Confirmed
	case m.Reading != nil:
		word = m.Reading
	case m.ProviderId != "":
		word.Detail = "its provider has yet to answer"
	}

	m.Power = said(m.Power, word.State, word.Detail)
}

// Note stores a provider's reading of the machine with this UUID, which was asked for since the machine last answered, or while it did.
func Note(uuid string, m *pb.MachineSpec, reading Reading) {
	if proves(uuid, m, reading) {
		m.ProvenProviderId, m.InstanceSeen = m.ProviderId, true
	}

	if !counts(m) && reading.State != Unknown {
		reading.State, reading.Detail = Unknown, "its provider has never shown that "+m.ProviderId+" is this machine; check the provider ID"
	}

	// A provider soon forgets an instance that is gone.
	if m.Reading.GetState() != Gone {
		m.Reading = said(m.Reading, reading.State, reading.Detail)
	}

	Judge(m)
}

// counts tells whether what a provider says of the instance is said of this machine.
func counts(m *pb.MachineSpec) bool { return m.InstanceSeen && Proven(m) }

// Due tells whether a machine's provider has anything to add.
func Due(m *pb.MachineSpec) bool {
	return m.GetProviderId() != "" && m.Reading.GetState() != Gone && (Unreachable(m) || !counts(m) || m.ProvenProviderId != m.ProviderId)
}

// said keeps the time of an earlier word for the same state.
func said(earlier *pb.Power, state pb.PowerState, detail string) *pb.Power {
	word := &pb.Power{State: state, Detail: detail, Since: earlier.GetSince()}
	if earlier.GetState() != state {
		word.Since = timestamppb.Now()
	}

	return word
}

// Describe words a power state, with who says so.
func Describe(word *pb.Power) string {
	names := map[pb.PowerState]string{Running: "running", Stopping: "stopping", Stopped: "stopped", Gone: "gone"}
	if name, ok := names[word.GetState()]; ok {
		return name + " (" + word.Detail + ")"
	}

	return "unknown (" + word.GetDetail() + ")"
}
