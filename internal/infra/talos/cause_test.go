package talos

import (
	"errors"
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

func TestAFailedDialHasItsCause(t *testing.T) {
	for text, want := range map[string]Cause{
		"read: connection reset by peer":                       CauseNoAnswer,
		"remote error: tls: certificate required":              CauseCredentials,
		"remote error: tls: expired certificate":               CauseClock,
		"tls: first record does not look like a TLS handshake": CauseNotTalos,
	} {
		assert.Equal(t, want, failureOf("a", explainDial(status.Error(codes.Unavailable, text))).Cause, text)
	}

	for cause, want := range map[error]Cause{
		syscall.ECONNREFUSED: CauseRefused, syscall.EHOSTUNREACH: CauseNoAnswer, &net.DNSError{IsNotFound: true}: CauseNoSuchHost, &net.DNSError{IsTimeout: true}: CauseNoAnswer,
	} {
		assert.Equal(t, want, failureOf("a", explainTCP(&net.OpError{Op: "dial", Err: cause})).Cause, cause)
	}

	assert.Equal(t, CauseNotTalos, failureOf("a", explainDial(errors.New("unknown service"))).Cause)
}

func TestRefusedCredentialsHideNoOtherCauseAtAnAddress(t *testing.T) {
	failed := DialError{Failures: []Failure{{Address: "b", Cause: CauseCredentials}, {Address: "a", Cause: CauseCredentials}, {Address: "a", Cause: CauseClock}}}

	assert.Equal(t, []Failure{{Address: "a", Cause: CauseClock}, {Address: "b", Cause: CauseCredentials}}, failed.ByAddress())
}
