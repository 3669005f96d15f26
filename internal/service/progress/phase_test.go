package progress

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/power"
)

func TestAClusterThatIsNotReadyIsCalledWhatItIs(t *testing.T) {
	var (
		up        = standing{wasUp: true, answers: true, healthy: true}
		joining   = standing{answers: true, outdated: true}
		off       = standing{wasUp: true, outdated: true}
		notReady  = standing{wasUp: true, answers: true, outdated: true}
		rebooting = standing{wasUp: true, changing: true, outdated: true}
		upgrading = standing{wasUp: true, changing: true, upgrading: true, outdated: true}
		locked    = standing{wasUp: true, answers: true, healthy: true, upgrading: true}
	)

	for name, c := range map[string]struct {
		members []standing
		want    string
	}{
		"new":                            {[]standing{joining, {outdated: true}}, "PROVISIONING"},
		"growing":                        {[]standing{up, joining}, "PROVISIONING"},
		"growing, with a locked machine": {[]standing{locked, joining}, "PROVISIONING"},
		"only its manifests are open":    {[]standing{up}, "PROVISIONING"},
		"a change is rolled out":         {[]standing{up, rebooting}, "UPDATING"},
		"its only machine upgrades":      {[]standing{upgrading}, "UPGRADING"},
		"one is off":                     {[]standing{up, off}, "DEGRADED"},
		"one is off in an upgrade":       {[]standing{up, upgrading, off}, "DEGRADED"},
		"none is ready":                  {[]standing{notReady, notReady}, "DEGRADED"},
		"all are off":                    {[]standing{off, off}, "UNREACHABLE"},
	} {
		assert.Equal(t, "CLUSTER_PHASE_"+c.want, phaseOf(c.members).String(), name)
	}
}

func TestOnlyAMachineThatShouldBeUpIsToBePoweredOn(t *testing.T) {
	away := &pb.MachineSpec{Mode: pb.MachineMode_MACHINE_MODE_UNREACHABLE}
	stopped := &pb.MachineSpec{Mode: pb.MachineMode_MACHINE_MODE_UNREACHABLE, Power: &pb.Power{State: power.Stopped}}
	upgrade := &pb.MachineConfigSpec{Upgrade: &pb.TalosUpgrade{Version: "1.13.9"}}

	for name, c := range map[string]struct {
		machine *pb.MachineSpec
		config  *pb.MachineConfigSpec
		want    *wait.Error
	}{
		"it upgrades":            {away, upgrade, wait.UpgradeRebooting},
		"it takes a change":      {away, &pb.MachineConfigSpec{RebootsFrom: "boot"}, wait.ChangeRebooting},
		"it is away":             {away, nil, wait.MachineUnreachable},
		"it was stopped in that": {stopped, upgrade, wait.MachineUnreachable},
	} {
		blocker := whileAway("m", wait.MachineUnreachable.About("m").Since(nil), c.machine, c.config)

		assert.Equal(t, c.want.Name, blocker.Reason, name)
		assert.Equal(t, c.want == wait.MachineUnreachable, strings.Contains(blocker.WayOut, "power it on"), name)
	}
}
