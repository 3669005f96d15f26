package talos

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"strings"
)

var (
	errOtherCluster = errors.New("it does not accept our credentials")
	errClock        = errors.New("its certificate is not valid at this time; compare its clock with the server's")
)

// tlsConfig shows the machine's certificate to seen, before it is verified.
func (r Route) tlsConfig(seen func(*x509.Certificate)) *tls.Config {
	config := cmp.Or(r.Credentials.Clone(), &tls.Config{})
	config.ServerName = SAN(r.Address) // for a proxy that routes by it
	config.InsecureSkipVerify = true   // verify takes its place
	config.VerifyConnection = func(state tls.ConnectionState) error {
		seen(state.PeerCertificates[0])

		return r.verify(state.PeerCertificates)
	}

	return config
}

// verify accepts any certificate of the cluster's CA, whichever names it has: behind NAT or a DNS name, a machine does not
// know the address at which it is dialled. Which member it is, its UUID then tells. In maintenance mode Talos signs its own
// certificate, so there is nothing to verify.
func (r Route) verify(chain []*x509.Certificate) error {
	if r.Credentials == nil {
		return nil
	}

	options := x509.VerifyOptions{Roots: r.Credentials.RootCAs, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}

	_, err := chain[0].Verify(options)
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return errClock
	}

	if err != nil {
		return errOtherCluster
	}

	return nil
}

func names(certificate *x509.Certificate, address string) bool {
	return certificate.VerifyHostname(SAN(address)) == nil
}

// SAN returns what a certificate needs to have for a client to accept it at an address.
func SAN(address string) string {
	host, _, _ := strings.Cut(Host(address), "%")

	return host
}

// NamesItsAddress tells whether the machine's certificate has the address at which it was dialled, as talosctl demands.
func (n *Node) NamesItsAddress() bool { return !n.unnamed.Load() }
