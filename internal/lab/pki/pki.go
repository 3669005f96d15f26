// Package pki issues the certificates that a Talos machine would.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"time"
)

// Pair is a certificate and its key, both in PEM.
type Pair struct {
	Cert, Key []byte
}

// Subject says whom a certificate is for. With hosts it serves as a server's, too.
type Subject struct {
	Name   string
	Groups []string
	Hosts  []string
	// ClockOffset is how far the signer's clock is ahead.
	ClockOffset time.Duration
}

// Issue signs a new certificate with ca, or with its own key if ca is nil.
func Issue(ca *Pair, subject Subject) (Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, err
	}

	template := subject.template()
	issuer := tls.Certificate{Leaf: template, PrivateKey: key}

	if ca != nil {
		if issuer, err = tls.X509KeyPair(ca.Cert, ca.Key); err != nil {
			return Pair{}, fmt.Errorf("load the CA for %s: %w", subject.Name, err)
		}
	}

	certDER, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return Pair{}, fmt.Errorf("sign the certificate of %s: %w", subject.Name, err)
	}

	keyDER, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return Pair{}, err
	}

	return Pair{
		Cert: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		Key:  pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}),
	}, nil
}

func (s Subject) template() *x509.Certificate {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: s.Name, Organization: s.Groups},
		NotBefore:   time.Now().Add(s.ClockOffset - time.Minute),
		NotAfter:    time.Now().Add(s.ClockOffset).AddDate(1, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}

	if len(s.Hosts) > 0 {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}

	for _, host := range s.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else if host != "" {
			template.DNSNames = append(template.DNSNames, host)
		}
	}

	return template
}
