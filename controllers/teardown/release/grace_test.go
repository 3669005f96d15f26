package release

import (
	"testing"
	"time"

	"github.com/siderolabs/talos/pkg/machinery/config/container"
	"github.com/siderolabs/talos/pkg/machinery/config/types/v1alpha1"
	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/types/known/durationpb"

	"cleanslate.dev/cleanslate/api/pb"
)

func TestThePodsTimeStartsAgainAfterAnyBreak(t *testing.T) {
	t.Parallel()

	told := time.Unix(1000, 0).UTC()
	later := told.Add(3 * time.Minute)

	first := countFrom(nil, "boot", &pb.MachineSpec{Sighting: 1}, told)
	first.GracePeriod = durationpb.New(time.Hour)

	assert.Equal(t, told, first.Since.AsTime())
	assert.Equal(t, told, countFrom(first, "boot", &pb.MachineSpec{Sighting: 1}, later).Since.AsTime())

	for _, again := range []*pb.Stopping{
		countFrom(first, "another boot", &pb.MachineSpec{Sighting: 1}, later), countFrom(first, "boot", &pb.MachineSpec{Sighting: 2}, later),
	} {
		assert.Equal(t, later, again.Since.AsTime())
		assert.Equal(t, time.Hour, again.GracePeriod.AsDuration())
	}
}

func TestPodsGetTheLongerOfTheirOwnGraceAndTheKubelets(t *testing.T) {
	t.Parallel()

	kubelet := &v1alpha1.KubeletConfig{}
	live := container.NewV1Alpha1(&v1alpha1.Config{MachineConfig: &v1alpha1.MachineConfig{MachineKubelet: kubelet}})
	assert.Equal(t, stopTime, timeToStop(nil, kubeletGrace(live)))

	kubelet.KubeletExtraConfig.Object = map[string]any{"shutdownGracePeriod": "10m"}

	assert.Equal(t, stopTime+10*time.Minute, timeToStop(&pb.Stopping{GracePeriod: durationpb.New(time.Minute)}, kubeletGrace(live)))
	assert.Equal(t, stopTime+time.Hour, timeToStop(&pb.Stopping{GracePeriod: durationpb.New(time.Hour)}, kubeletGrace(live)))
}
