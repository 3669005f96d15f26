package doctor

import (
	"errors"
	"fmt"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/service/connect"
)

const ifMoved = "if the machine has a new address, give it with `cleanslate machine add ADDRESS`"

var reachRemedies = map[talos.Cause]string{
	talos.CauseRefused:    "check the port, and that the machine has booted Talos; " + ifMoved,
	talos.CauseNoAnswer:   "check that the machine is on, and that routes and firewalls let the server reach that port; " + ifMoved,
	talos.CauseNoSuchHost: "check the name and the server's DNS, or use an IP address",
	talos.CauseNotTalos:   "check that the address and port are those of the Talos API, and that no proxy between ends TLS",
	talos.CauseNoUUID:     "give the machine an SMBIOS UUID in its firmware or hypervisor",
	talos.CauseClock:      "correct the clock of the machine, of its cluster's control planes or of the server, whichever is wrong",
	talos.CauseCredentials: "the machine there belongs to a cluster whose credentials the server does not have; " +
		"`cleanslate import` that cluster, or reset the machine with that cluster's talosconfig",
	talos.CauseOtherMachine: "find the machine's new address, and give it with `cleanslate machine add ADDRESS`",
}

// Unreachable explains a failed dial, for each address that was tried. The state of power is nil if it is not known.
func Unreachable(subject string, err error, state *pb.Power) Findings {
	if disputed, ok := errors.AsType[*connect.DisputeError](err); ok {
		return about(subject, finding(severityError, pb.Diagnosis_CHECK_REACH, "it answers, and is left alone: "+disputed.Dispute.Found, wait.Sentence(disputed.Remedies...)))
	}

	failed, ok := errors.AsType[*talos.DialError](err)
	if !ok {
		return about(subject, finding(severityError, pb.Diagnosis_CHECK_REACH, fmt.Sprintf("it could not be dialled: %v", err), "see the server's log, and try again"))
	}

	if state.GetState() == power.Stopped || state.GetState() == power.Gone {
		return about(subject, finding(severityWarning, pb.Diagnosis_CHECK_REACH, "it was not checked, since it is "+power.Describe(state),
			"start it if you need it; `cleanslate owed` shows whether it is owed a wipe"))
	}

	var findings Findings

	for _, failure := range failed.ByAddress() {
		findings = append(findings, finding(severityError, pb.Diagnosis_CHECK_REACH, "the server cannot reach it at "+failure.Message, reachRemedies[failure.Cause])...)
	}

	return about(subject, findings)
}

// BadAddress is the finding for an argument that is no address.
func BadAddress(text string) Findings {
	return about(text, finding(severityError, pb.Diagnosis_CHECK_REACH, fmt.Sprintf("%q is not an address", text),
		"give an IP address or host name, with a port if it is not 50000"))
}

// Unread is the finding for a machine that took the connection, and then failed a read.
func Unread(id, address string, err error) Findings {
	return about(id, finding(severityError, pb.Diagnosis_CHECK_REACH, fmt.Sprintf("it takes a connection at %s, but fails at %v", address, err),
		"try again once it has booted; if it stays so, look at its console"))
}

// Displaced is the finding for a registered machine at whose address another one answers.
func Displaced(id, address, other string) Findings {
	return about(id, finding(severityError, pb.Diagnosis_CHECK_REACH, fmt.Sprintf("it is registered at %s, but another machine, %s, answers there", address, other),
		reachRemedies[talos.CauseOtherMachine]))
}
