package cli

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/siderolabs/go-api-signature/pkg/serviceaccount"
	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/internal/state/datadir"
)

const (
	endpointVariable = "OMNI_ENDPOINT"
	keyVariable      = serviceaccount.OmniServiceAccountKeyEnvVar
	caVariable       = "CLEANSLATE_CA_FILE"
)

// local reads the endpoint and the key that a server left in its folder. It returns what it could read.
func (a *app) local() (endpoint, key string, err error) {
	dir := datadir.Dir(a.dataDir)
	endpoint, endpointErr := dir.Read(datadir.Endpoint)
	key, keyErr := dir.Read(datadir.AdminKey)

	if err = keyErr; err == nil {
		err = endpointErr
	}

	if errors.Is(err, os.ErrNotExist) {
		return endpoint, key, fmt.Errorf("no server has run in %s; start `cleanslate serve`, or name its folder with --data-dir", dir)
	}

	return endpoint, key, err
}

// find returns the server to talk to: that of --data-dir, else that of the environment, else the default one.
func (a *app) find() (endpoint, key string, err error) {
	var setEndpoint, setKey string

	if !a.root.PersistentFlags().Changed("data-dir") {
		_, setKey = serviceaccount.GetFromEnv()
		setEndpoint = os.Getenv(endpointVariable)
	}

	endpoint, key, err = a.local()
	endpoint, key = cmp.Or(setEndpoint, endpoint), cmp.Or(setKey, key)

	switch {
	case endpoint != "" && key != "":
		return endpoint, key, nil
	case setEndpoint != "":
		return "", "", fmt.Errorf("$%s is set, but $%s is empty; set it to a key that `cleanslate key create` has printed", endpointVariable, keyVariable)
	case setKey != "":
		return "", "", fmt.Errorf("$%s is set, but $%s is empty; set it to the server's URL", keyVariable, endpointVariable)
	case err != nil:
		return "", "", err
	default:
		return "", "", fmt.Errorf("the files in %s are empty; restart the server", a.dataDir)
	}
}

// roots returns the certificates to trust for an endpoint: those of --ca-file, else the one that the server left in its
// folder, else nil for the system's.
func (a *app) roots(endpoint string) (*x509.CertPool, error) {
	path, dir := a.caFile, datadir.Dir(a.dataDir)

	if local, err := dir.Read(datadir.Endpoint); err == nil && path == "" && local == endpoint {
		path = dir.Path(datadir.Certificate)
	}

	if path == "" || !strings.HasPrefix(endpoint, "https://") {
		return nil, nil
	}

	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%w; name the file of the server's CA with --ca-file", err)
	}

	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s has no PEM certificate; name the file of the server's CA with --ca-file", path)
	}

	return roots, nil
}

// online makes a command of a function that talks to the server.
func (a *app) online(run func(ctx context.Context, c *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		endpoint, key, err := a.find()
		if err != nil {
			return err
		}

		roots, err := a.roots(endpoint)
		if err != nil {
			return err
		}

		c, err := client.New(endpoint, key, client.WithRootCAs(roots))
		if err != nil {
			return err
		}

		err = run(command.Context(), c, args)

		if status.Code(err) == codes.Unavailable {
			err = &serverError{message: unreachable(endpoint, bare(err).Error()).Error(), code: codes.Unavailable}
		}

		return errors.Join(bare(err), c.Close())
	}
}

// unreachable words a failure to connect. gRPC hands on its cause only as text.
func unreachable(endpoint, message string) error {
	if _, cause, ok := strings.Cut(message, "x509: "); ok {
		return fmt.Errorf("the server at %s is not trusted: %s; use a name that its certificate has, and give its CA with --ca-file or $%s",
			endpoint, strings.TrimSuffix(cause, `"`), caVariable)
	}

	switch {
	case message == client.NoLeader:
		return fmt.Errorf("the server at %s cannot reach a leader; try again, and see its log and the health of etcd", endpoint)
	case strings.Contains(message, "does not look like a TLS handshake"):
		return fmt.Errorf("the server at %s has no TLS; start it with --tls-cert and --tls-key, or use grpc://", endpoint)
	case strings.Contains(message, "server preface") && !strings.HasPrefix(endpoint, "https://"):
		return fmt.Errorf("the server at %s does not answer without TLS; if it has --tls-cert, use https://", endpoint)
	default:
		return fmt.Errorf("the server at %s does not answer; start it with `cleanslate serve`, or see `cleanslate env`", endpoint)
	}
}
