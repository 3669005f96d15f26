// Package doctor turns what was read of the server and of machines into findings. It does no I/O.
package doctor

import (
	"fmt"
	"slices"

	"cleanslate.dev/cleanslate/api/pb"
)

// ServerSubject is the subject of all findings that are not about a machine.
const ServerSubject = "server"

const (
	severityOK      = pb.Diagnosis_SEVERITY_OK
	severityWarning = pb.Diagnosis_SEVERITY_WARNING
	severityError   = pb.Diagnosis_SEVERITY_ERROR
)

// Findings are in the order in which they are shown.
type Findings = []*pb.Diagnosis

func finding(severity pb.Diagnosis_Severity, check pb.Diagnosis_Check, message, remedy string) Findings {
	return Findings{{Severity: severity, Check: check, Message: message, Remedy: remedy}}
}

func about(subject string, groups ...Findings) Findings {
	all := slices.Concat(groups...)

	for _, f := range all {
		f.Subject = subject
	}

	return all
}

// Count returns how many findings have a severity.
func Count(findings Findings, severity pb.Diagnosis_Severity) (n int) {
	for _, f := range findings {
		if f.Severity == severity {
			n++
		}
	}

	return n
}

// Command compares the version of the command with the server's.
func Command(own, server string) Findings {
	if own == server {
		return nil
	}

	return about(ServerSubject, finding(severityWarning, pb.Diagnosis_CHECK_VERSION,
		fmt.Sprintf("it is cleanslate %s, but this command is %s", server, own),
		"install the same release for both, and restart the server if it was upgraded"))
}

// NoServer is the finding of a command that got no diagnosis from a server.
func NoServer(message, remedy string) Findings {
	return about(ServerSubject, finding(severityError, pb.Diagnosis_CHECK_REACH, message, remedy))
}
