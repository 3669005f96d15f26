package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"
	protocol "github.com/siderolabs/kms-client/api/kms"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/encryption"
	"cleanslate.dev/cleanslate/internal/domain/limit"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/service/auth"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/service/kms"
	"cleanslate.dev/cleanslate/internal/service/progress"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// KMS says where machines get their encryption keys. Without a URL, none are served.
type KMS struct {
	// URL goes into machines' configurations. It is https://HOST[:PORT] or, without TLS, grpc://HOST:PORT.
	URL string
	// Listen is by default the URL's port, on all addresses unless the URL has a loopback address.
	Listen string
	// Allow are the networks from which any machine may ask, besides its own addresses.
	Allow []netip.Prefix
}

// complete checks the options, and fills in their defaults.
func (k KMS) complete(certificate *certificate) (KMS, error) {
	if k.URL == "" {
		if k.Listen != "" || len(k.Allow) > 0 {
			return k, errors.New("--kms-listen and --kms-allow need --kms-url")
		}

		return k, nil
	}

	parsed, err := url.Parse(strings.TrimSuffix(k.URL, "/"))

	switch {
	case err != nil || parsed.Hostname() == "" || parsed.User != nil || parsed.Path != "" || parsed.RawQuery != "" ||
		(parsed.Scheme != "https" && (parsed.Scheme != "grpc" || parsed.Port() == "")):
		return k, errors.New("--kms-url must be https://HOST[:PORT] or, without TLS, grpc://HOST:PORT")
	case parsed.Scheme == "https" && certificate == nil:
		return k, errors.New("--kms-url has https, so it needs --tls-cert and --tls-key")
	case parsed.Scheme == "https" && certificate.leaf().VerifyHostname(parsed.Hostname()) != nil:
		return k, fmt.Errorf("--tls-cert is not valid for %s, the host of --kms-url", parsed.Hostname())
	}

	host := ""
	if net.ParseIP(parsed.Hostname()).IsLoopback() || parsed.Hostname() == "localhost" {
		host = parsed.Hostname()
	}

	k.URL, k.Listen = parsed.String(), cmp.Or(k.Listen, net.JoinHostPort(host, cmp.Or(parsed.Port(), "443")))

	return k, nil
}

// listenKMS returns nil without a URL. It refuses to go without one while a cluster could then not boot.
func (s server) listenKMS(ctx context.Context, st state.State) (net.Listener, error) {
	if s.KMS.URL == "" {
		return nil, checkNoKeyNeeded(ctx, st)
	}

	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.KMS.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --kms-listen", err)
	}

	if err = s.followKMS(ctx, st); err != nil {
		return nil, errors.Join(err, listener.Close())
	}

	if strings.HasPrefix(s.KMS.URL, "https:") {
		return s.listener.secure(listener), nil
	}

	s.Log.Warn("--kms-url has no TLS, so the passphrases of volumes cross the network in the clear")

	return listener, nil
}

// followKMS gives each cluster the server's URL before any call is served. Until then, one whose machines have another would pass for ready.
func (s server) followKMS(ctx context.Context, st state.State) error {
	clusters, err := query.List[*omni.Cluster](ctx, st)
	if err != nil {
		return err
	}

	for _, cluster := range clusters {
		_, err = safe.StateUpdateWithConflicts(ctx, st, resources.NewIncarnation(cluster.Metadata().ID()).Metadata(), func(res *resources.Incarnation) error {
			clusterspec.FollowKeys(object.Spec(res), cluster, s.KMS.URL, s.Clock.Now())

			return nil
		}, state.WithExpectedPhaseAny())
		if err != nil && !state.IsNotFoundError(err) {
			return fmt.Errorf("giving cluster %s the --kms-url: %w", cluster.Metadata().ID(), err)
		}
	}

	return nil
}

func checkNoKeyNeeded(ctx context.Context, r query.Reader) error {
	incarnations, err := query.Specs(ctx, r, resources.NewIncarnation)
	if err != nil {
		return err
	}

	for cluster, incarnation := range incarnations {
		if incarnation.KmsUrl != "" {
			return fmt.Errorf("the machines of cluster %s need their encryption keys to boot; give --kms-url %s", cluster, incarnation.KmsUrl)
		}
	}

	keys, err := query.Specs(ctx, r, resources.NewMachineKey)

	// One that was forgotten or abandoned has outlived its cluster.
	for id, key := range keys {
		machine, err := query.Lookup(ctx, r, resources.NewMachine, id)
		if err != nil {
			return err
		}

		if len(key.Key) > 0 && machine.GetRetired() == nil && slices.ContainsFunc(machine.GetVolumes(), encryption.HasKMS) {
			return fmt.Errorf("machine %s needs its encryption key to boot; give the --kms-url that it knows, and if it is gone for good, run `cleanslate machine destroy-key %[1]s`", id)
		}
	}

	return err
}

func (s server) serveKMS(ctx context.Context, keys *kms.Service, listener net.Listener) error {
	if err := keys.FinishDestructions(ctx); err != nil && ctx.Err() == nil {
		s.Log.Warn("the records of a destroyed key stay unsigned until the next start", zap.Error(err))
	}

	if listener == nil {
		return nil
	}

	api := grpc.NewServer(grpc.MaxRecvMsgSize(4<<10), grpc.MaxConcurrentStreams(8), grpc.ConnectionTimeout(limit.Greeting), grpc.WaitForHandlers(true),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionAge: limit.Idle, MaxConnectionAgeGrace: limit.Greeting}),
		grpc.ChainUnaryInterceptor(recovery{s.Log}.unary))

	protocol.RegisterKMSServiceServer(api, keys)

	return serve(ctx, api, listener)
}

func (s *service) DestroyMachineKey(ctx context.Context, request *pb.DestroyMachineKeyRequest) (*pb.DestroyMachineKeyResponse, error) {
	id := object.CanonicalID(request.Machine)

	if err := checkReason(request.Reason); err != nil {
		return nil, err
	}

	node, err := connect.Dial(ctx, s.state, id)
	if err == nil {
		node.Close()
	}

	if (err == nil && node.Configured) || connect.RunsAnotherCluster(ctx, s.state, id) {
		return nil, refusal(fmt.Errorf("machine %s is running, and could not boot again without its key; to erase it, take it out of its cluster", id))
	}

	place, err := progress.Machine(ctx, s.state, id, nil)
	if err != nil {
		return nil, err
	}

	records, err := s.keys.Destroy(ctx, kms.Destruction{Machine: id, Cluster: place.Cluster, By: auth.Caller(ctx), Reason: strings.TrimSpace(request.Reason), DryRun: request.DryRun})
	if errors.Is(err, kms.ErrNoKey) {
		return nil, refusal(fmt.Errorf("machine %s: %w", id, err))
	}

	return &pb.DestroyMachineKeyResponse{Records: records}, err
}
