package talos

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func TestAFailedDialHasItsCause(t *testing.T) {
	for text, want := range map[string]Cause{
		"dial tcp: connect: connection refused":                CauseRefused,
		"name resolver error: produced zero addresses":         CauseNoSuchHost,
		"dial tcp: connect: no route to host":                  CauseNoAnswer,
		"remote error: tls: certificate required":              CauseCredentials,
		"remote error: tls: expired certificate":               CauseClock,
		"tls: first record does not look like a TLS handshake": CauseNotTalos,
	} {
		assert.Equal(t, want, failureOf("a", explainDial(status.Error(codes.Unavailable, text))).Cause, text)
	}

	assert.Equal(t, CauseNotTalos, failureOf("a", explainDial(errors.New("unknown service"))).Cause)
}

func TestRefusedCredentialsHideNoOtherCauseAtAnAddress(t *testing.T) {
	failed := DialError{Failures: []Failure{{Address: "b", Cause: CauseCredentials}, {Address: "a", Cause: CauseCredentials}, {Address: "a", Cause: CauseClock}}}

	assert.Equal(t, []Failure{{Address: "a", Cause: CauseClock}, {Address: "b", Cause: CauseCredentials}}, failed.ByAddress())
}
