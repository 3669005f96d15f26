package remote

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"syscall"
)

// Unanswered says why a call to the named service got no answer, or returns nil if err is of another kind.
// It takes no text from err, which can hold a URL with a password, and ports that differ each time.
func Unanswered(service string, err error) error {
	var (
		dns         *net.DNSError
		certificate *tls.CertificateVerificationError
		network     net.Error
	)

	switch {
	case errors.Is(err, context.Canceled):
		return fmt.Errorf("the call to %s was given up: %w", service, context.Canceled)
	case errors.As(err, &dns):
		return fmt.Errorf("the name of %s does not resolve: check the region, the endpoint and DNS", service)
	case errors.As(err, &certificate):
		return fmt.Errorf("the certificate of %s is not trusted: check the endpoint and the CA bundle", service)
	case errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Errorf("%s refuses the connection: check the endpoint", service)
	case errors.Is(err, context.DeadlineExceeded), errors.As(err, &network) && network.Timeout():
		return fmt.Errorf("%s did not answer in time: check the endpoint and the network", service)
	case network != nil:
		return fmt.Errorf("the connection to %s failed: check the endpoint and the network", service)
	}

	return nil
}
