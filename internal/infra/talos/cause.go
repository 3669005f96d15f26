package talos

import (
	"errors"
	"slices"
	"strings"
)

// Cause is why an address gave no connection. Of two causes for one address, the greater says more.
type Cause int

// The causes.
const (
	// CauseCredentials says least, since a configured machine turns down every route but one.
	CauseCredentials Cause = iota
	CauseNoAnswer
	CauseNoSuchHost
	CauseRefused
	CauseNotTalos
	CauseNoUUID
	CauseClock
	CauseOtherMachine
)

var (
	errNoAnswer     = errors.New("no answer")
	errNoSuchHost   = errors.New("no such host")
	errRefused      = errors.New("connection refused")
	errNoUUID       = errors.New("its firmware reports no usable UUID")
	errOtherMachine = errors.New("another machine")

	causes = map[error]Cause{
		errOtherCluster: CauseCredentials, errNoAnswer: CauseNoAnswer, errNoSuchHost: CauseNoSuchHost, errRefused: CauseRefused,
		errNoUUID: CauseNoUUID, errClock: CauseClock, errOtherMachine: CauseOtherMachine,
	}
)

// Failure is how one route failed.
type Failure struct {
	Address string
	// Message starts with the address.
	Message string
	Cause   Cause
}

func failureOf(address string, err error) Failure {
	for known, cause := range causes {
		if errors.Is(err, known) {
			return Failure{Address: address, Message: err.Error(), Cause: cause}
		}
	}

	return Failure{Address: address, Message: err.Error(), Cause: CauseNotTalos}
}

// DialError means that all routes failed.
type DialError struct {
	Failures []Failure
}

func (e *DialError) Error() string {
	var reasons []string

	for _, failure := range e.Failures {
		reasons = append(reasons, failure.Message)
	}

	slices.Sort(reasons)

	return strings.Join(slices.Compact(reasons), "; ")
}

// ByAddress returns, for each address in order, the failure that says most.
func (e *DialError) ByAddress() []Failure {
	sorted := slices.SortedFunc(slices.Values(e.Failures), func(a, b Failure) int {
		if a.Address != b.Address {
			return strings.Compare(a.Address, b.Address)
		}

		return int(b.Cause - a.Cause)
	})

	return slices.CompactFunc(sorted, func(a, b Failure) bool { return a.Address == b.Address })
}
