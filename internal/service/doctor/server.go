package doctor

import (
	"crypto/x509"
	"fmt"
	"io/fs"
	"time"

	"github.com/dustin/go-humanize"

	"cleanslate.dev/cleanslate/api/pb"
)

const (
	lowSpace, noSpace = 1 << 30, 64 << 20
	// A certificate is near its end this long before, or in the last third of its life if that is shorter.
	renewalTime = 30 * 24 * time.Hour
)

// Server is what was read of the server's set-up.
type Server struct {
	Version string
	Now     time.Time
	Builds  []Build
	Keys    []KeyFile
	// Space is nil if the state is in etcd.
	Space *Space
	// Certificate is nil without TLS.
	Certificate *x509.Certificate
}

// Build is cleanslate-wipe for one architecture.
type Build struct {
	Arch string
	Err  error
}

// KeyFile is a file that holds a secret.
type KeyFile struct {
	Path string
	Mode fs.FileMode
	Err  error
}

// Space is what is free in the server's folder.
type Space struct {
	Dir  string
	Free uint64
	Err  error
}

// Check returns one line for the server, and then what is wrong with it.
func (s Server) Check() Findings {
	findings := finding(severityOK, pb.Diagnosis_CHECK_REACH, "cleanslate "+s.Version+" answers", "")

	for _, build := range s.Builds {
		findings = append(findings, build.check()...)
	}

	for _, key := range s.Keys {
		findings = append(findings, key.check()...)
	}

	return about(ServerSubject, findings, s.Space.check(), s.checkCertificate())
}

func (b Build) check() Findings {
	if b.Err == nil {
		return nil
	}

	return finding(severityWarning, pb.Diagnosis_CHECK_MECHANISM,
		fmt.Sprintf("wipes on %s machines are left to Talos and not read back: %v", b.Arch, b.Err), buildRemedy(b.Arch))
}

func buildRemedy(arch string) string {
	return fmt.Sprintf("put cleanslate-wipe-linux-%s, from the release archive or `make wipe-builds`, beside the server's executable", arch)
}

func (k KeyFile) check() Findings {
	switch {
	case k.Err != nil:
		return finding(severityError, pb.Diagnosis_CHECK_KEY_FILES, fmt.Sprintf("a key that it needs at its next start cannot be read: %v", k.Err),
			"put "+k.Path+" back from your copy before the server is restarted")
	case k.Mode.Perm()&0o077 != 0:
		return finding(severityWarning, pb.Diagnosis_CHECK_KEY_FILES, fmt.Sprintf("%s has mode %04o, which gives other users access to it", k.Path, k.Mode.Perm()),
			"run `chmod 600 "+k.Path+"` on the server")
	default:
		return nil
	}
}

func (s *Space) check() Findings {
	if s == nil || (s.Err == nil && s.Free >= lowSpace) {
		return nil
	}

	if s.Err != nil {
		return finding(severityWarning, pb.Diagnosis_CHECK_FREE_SPACE, fmt.Sprintf("the free space in %s cannot be read: %v", s.Dir, s.Err),
			"check that the folder is still there, and its file system mounted")
	}

	severity := severityWarning
	if s.Free < noSpace {
		severity = severityError
	}

	return finding(severity, pb.Diagnosis_CHECK_FREE_SPACE, fmt.Sprintf("only %s is free in %s, which holds its state", humanize.IBytes(s.Free), s.Dir),
		"free some space there, or grow the file system")
}

func (s Server) checkCertificate() Findings {
	if s.Certificate == nil {
		return nil
	}

	const remedy = "renew the files of --tls-cert and --tls-key, and restart the server"

	end := s.Certificate.NotAfter

	switch left := end.Sub(s.Now); {
	case left < 0:
		return finding(severityError, pb.Diagnosis_CHECK_CERTIFICATE, "its TLS certificate expired at "+end.UTC().Format(time.RFC3339), remedy)
	case left < min(renewalTime, end.Sub(s.Certificate.NotBefore)/3):
		return finding(severityWarning, pb.Diagnosis_CHECK_CERTIFICATE, "its TLS certificate expires at "+end.UTC().Format(time.RFC3339), remedy)
	default:
		return nil
	}
}
