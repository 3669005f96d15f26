package talos

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"syscall"

	"github.com/siderolabs/talos/pkg/machinery/client"
	"google.golang.org/grpc/codes"

	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
)

// Error is a failed call.
type Error struct {
	Call    string
	Message string
	Code    codes.Code
}

func (e *Error) Error() string { return e.Call + ": " + e.Message }

// Code returns the gRPC code of a failed call.
func Code(err error) codes.Code {
	if failed, ok := errors.AsType[*Error](err); ok {
		return failed.Code
	}

	return client.StatusCode(err)
}

// Unanswered tells whether a call's outcome is unknown: the machine may or may not have acted.
func Unanswered(err error) bool {
	code := Code(err)

	return code == codes.Unavailable || code == codes.DeadlineExceeded || code == codes.Canceled
}

// failed words a call's error for a status line. It has no port numbers, so that it stays the same from one
// try to the next, and no configuration diff, which could hold secrets.
func failed(call string, err error) error {
	if err == nil {
		return nil
	}

	e := &Error{Call: call, Code: client.StatusCode(err), Message: err.Error()}

	if status := client.Status(err); status != nil {
		e.Message = status.Message()
	}

	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		e.Code = codes.Canceled
	}

	if Unanswered(e) {
		e.Message = "no answer"
	}

	e.Message, _, _ = strings.Cut(e.Message, "\ndiff:")
	e.Message = strings.Join(strings.Fields(machineconfig.WithoutValues(e.Message)), " ")

	return e
}

func explainTCP(err error) error {
	if lookup, failed := errors.AsType[*net.DNSError](err); failed && !lookup.IsTimeout {
		return errNoSuchHost
	}

	if errors.Is(err, syscall.ECONNREFUSED) {
		return errRefused
	}

	return errNoAnswer
}

func explainDial(err error) error {
	switch text := err.Error(); {
	case strings.Contains(text, "does not look like a TLS handshake"):
		return errors.New("not a usable Talos API: it has no TLS")
	case strings.Contains(text, errClock.Error()), strings.Contains(text, "tls: expired certificate"):
		return errClock
	case strings.Contains(text, errOtherCluster.Error()), strings.Contains(text, "tls:"), strings.Contains(text, "server preface"), strings.Contains(text, "write tcp"):
		return errOtherCluster
	case Unanswered(err):
		return errNoAnswer
	default:
		return fmt.Errorf("not a usable Talos API: %w", err)
	}
}
