package talos

import (
	"context"
	"errors"
	"fmt"

	"github.com/cosi-project/runtime/api/v1alpha1"
	configpb "github.com/siderolabs/talos/pkg/machinery/api/resource/config"
	"github.com/siderolabs/talos/pkg/machinery/config"
	configres "github.com/siderolabs/talos/pkg/machinery/resources/config"
	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
)

// ConfigText reads the configuration in force. It does without COSI's client, which would refuse the documents of a later
// Talos, and quote them in its error.
func (n *Node) ConfigText(ctx context.Context) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()

	reply, err := v1alpha1.NewStateClient(n.client.Conn()).Get(ctx,
		&v1alpha1.GetRequest{Namespace: configres.NamespaceName, Type: configres.MachineConfigType, Id: configres.ActiveID, Options: &v1alpha1.GetOptions{}})
	if err != nil {
		return nil, failed("reading the configuration", err)
	}

	var spec configpb.MachineConfigSpec

	if err = proto.Unmarshal(reply.GetResource().GetSpec().GetProtoSpec(), &spec); err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}

	return spec.GetYamlMarshalled(), nil
}

// Config is ConfigText, parsed.
func (n *Node) Config(ctx context.Context) (config.Provider, error) {
	text, err := n.ConfigText(ctx)
	if err != nil {
		return nil, err
	}

	cfg, err := machineconfig.Load(text)
	if err != nil {
		return nil, fmt.Errorf("reading the configuration: %w", err)
	}

	if raw := cfg.RawV1Alpha1(); raw == nil || raw.MachineConfig == nil {
		return nil, errors.New("reading the configuration: it has no v1alpha1 document with a machine section")
	}

	return cfg, nil
}
