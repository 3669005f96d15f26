//go:build moto

package powertest

import (
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/power/ec2"
)

// Moto is moto's server, as EC2. It shows no transitions, and lets a terminated instance be stopped and started.
type Moto struct {
	provider power.Provider
	client   *sdk.Client
	URL      string
}

// StartMoto serves on loopback until the test ends. Tests that use it can be parallel.
func StartMoto(t testing.TB) *Moto {
	address := run(t, []string{"AWS_EC2_METADATA_DISABLED=true", "MOTO_EC2_LOAD_DEFAULT_AMIS=false"},
		cached(t, "moto/bin/moto_server", "moto-deps"), "--host", "127.0.0.1", "--port", "0")
	config := AWSConfig(address)

	return &Moto{URL: address, client: sdk.NewFromConfig(*config), provider: ec2.New(ec2.Options{Config: config, Timeout: time.Minute})}
}

// Provider implements Cloud.
func (m *Moto) Provider() power.Provider { return m.provider }

// UnknownID implements Cloud.
func (m *Moto) UnknownID() string { return newEC2ID() }

// Settle implements Cloud.
func (m *Moto) Settle(testing.TB) {}

// Launch implements Cloud.
func (m *Moto) Launch(t testing.TB) string {
	t.Helper()

	out, err := m.client.RunInstances(t.Context(), &sdk.RunInstancesInput{
		ImageId: aws.String("ami-00000000"), MinCount: aws.Int32(1), MaxCount: aws.Int32(1),
		Placement: &types.Placement{AvailabilityZone: aws.String(ec2Zone)},
	})
	require.NoError(t, err)

	return power.ID{Scheme: power.AWS, Place: ec2Zone, Instance: *out.Instances[0].InstanceId}.String()
}
