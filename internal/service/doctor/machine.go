package doctor

import (
	"fmt"
	"time"

	"github.com/blang/semver/v4"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/service/connect"
	"cleanslate.dev/cleanslate/internal/service/plan"
)

const clockWarning, clockError = time.Minute, 10 * time.Minute

// The versions of Talos that brought its wipe call, that call's check for mounts, and containers through its API.
var sinceWipe, sinceMountCheck, sinceAgent = semver.MustParse("1.9.0"), semver.MustParse("1.12.2"), semver.MustParse("1.13.0")

// Machine is what was read of a machine that answers.
type Machine struct {
	ID      string
	Version semver.Version
	// Spec is what is stored of it, if anything, overlaid with what it says now.
	Spec *pb.MachineSpec
	// Obstacle is that of fleet.AgentObstacle. NoBuild is why the server has no cleanslate-wipe for its architecture.
	Obstacle, NoBuild error
	Clock             talos.Clock
	ClockErr          error

	Registered, Imported bool
	// Unnamed is set if its certificate lacks the address at which it was dialled.
	Unnamed bool
}

// Check returns one line for the machine, and then what is wrong with it.
func (m Machine) Check() Findings {
	return about(m.ID, m.summary(), m.checkVersion(), m.checkAgent(), checkDisks(disk.Group(m.Spec.Disks)), m.checkCertificate(), m.checkConfigSource(), m.checkClock())
}

func (m Machine) configured() bool { return m.Spec.Mode == pb.MachineMode_MACHINE_MODE_CONFIGURED }

// before counts a pre-release as its release.
func (m Machine) before(version semver.Version) bool {
	return semver.Version{Major: m.Version.Major, Minor: m.Version.Minor, Patch: m.Version.Patch}.LT(version)
}

func (m Machine) summary() Findings {
	message := fmt.Sprintf("Talos v%s answers at %s", m.Version, connect.Address(m.Spec))

	if !m.configured() {
		message += " in maintenance mode"
	}

	if !m.Registered {
		message += " and is not registered"
	}

	switch {
	case m.before(sinceWipe):
	case m.Obstacle != nil:
		message += "; wipes use Talos's own calls"
	default:
		message += "; wipes use cleanslate-wipe"
	}

	return finding(severityOK, pb.Diagnosis_CHECK_REACH, message, "")
}

func (m Machine) checkVersion() Findings {
	const check, upgrade = pb.Diagnosis_CHECK_VERSION, "upgrade it to Talos v1.13 or later"

	switch {
	case m.before(sinceWipe):
		return finding(severityError, check, "Talos before v1.9 cannot wipe a disk, so the machine cannot own one", upgrade)
	case m.before(sinceMountCheck):
		return finding(severityWarning, check, "Talos before v1.12.2 wipes a disk even while it is mounted, and its wipes are not read back", upgrade)
	case m.before(sinceAgent):
		return finding(severityWarning, check, "Talos before v1.13 cannot run cleanslate-wipe, so its wipes are not read back", upgrade)
	case machineconfig.IsNewerThanMachinery(m.Version):
		return finding(severityWarning, check, fmt.Sprintf("Talos v%s is newer than this cleanslate knows, so its new settings are passed on unchecked", m.Version),
			"upgrade cleanslate if there is a later release; until then, try a patch on one machine first")
	default:
		return nil
	}
}

func (m Machine) checkAgent() (findings Findings) {
	if m.before(sinceAgent) {
		return nil
	}

	warn := func(message, remedy string) {
		findings = append(findings, finding(severityWarning, pb.Diagnosis_CHECK_MECHANISM, message, remedy)...)
	}

	if m.NoBuild != nil {
		warn(fmt.Sprintf("the server has no cleanslate-wipe for it, so its wipes are not read back: %v", m.NoBuild), buildRemedy(m.Spec.Arch))
	}

	switch last := m.Spec.Agent; {
	case last.GetRefusal() != "" && last.TalosVersion == m.Spec.TalosVersion:
		warn("it refused to run cleanslate-wipe, so its wipes are not read back: "+last.Refusal,
			"lift what refuses it, such as an enforcing SELinux policy; the server tries again after a reboot or a change of its configuration")
	case last.GetFailure() != "":
		warn("it failed to run cleanslate-wipe at the last try, so its wipes may wait: "+last.Failure,
			"the server keeps trying while the machine owns a disk; if this stays, read `talosctl dmesg` and reboot the machine")
	}

	if disk.Group(m.Spec.Disks).System() == nil {
		warn("it has no system disk, so it cannot run cleanslate-wipe until Talos is installed",
			"name its install.disk in the template, and Talos is installed when it joins a cluster")
	}

	return findings
}

func (m Machine) checkCertificate() Findings {
	if !m.Unnamed {
		return nil
	}

	const check = pb.Diagnosis_CHECK_CERTIFICATE

	san := talos.SAN(connect.Address(m.Spec))
	message := "its certificate does not name " + san

	if !m.configured() {
		return finding(severityOK, check, message+", which cleanslate adds to its certSANs when it joins a cluster", "")
	}

	message += ", so talosctl refuses it at that address"

	if m.Imported {
		return finding(severityWarning, check, message, "add "+san+" to machine.certSANs in its configuration, which cleanslate does not change in an imported cluster")
	}

	return finding(severityWarning, check, message,
		"cleanslate adds the registered address to machine.certSANs, and `cleanslate status CLUSTER` shows if that waits; add any other with a patch")
}

func (m Machine) checkConfigSource() Findings {
	source := plan.ConfigSource(m.Spec)
	if source == "" {
		return nil
	}

	return finding(severityWarning, pb.Diagnosis_CHECK_CONFIG_SOURCE,
		"after a reset it may get a configuration from "+source+", and then does not reach maintenance mode",
		"remove the configuration there before the teardown, unless that deletes the instance")
}

func (m Machine) checkClock() (findings Findings) {
	const check = pb.Diagnosis_CHECK_CLOCK

	if m.ClockErr != nil {
		return finding(severityWarning, check, fmt.Sprintf("its clock is not known: %v", m.ClockErr), "try again once it has booted")
	}

	if off := m.Clock.Offset.Abs(); off >= clockWarning {
		severity, direction := severityWarning, "ahead of"

		if off >= clockError {
			severity = severityError
		}

		if m.Clock.Offset < 0 {
			direction = "behind"
		}

		findings = finding(severity, check,
			fmt.Sprintf("its clock is at least %s %s the server's, so certificates may be refused", off.Truncate(time.Second), direction),
			"check the server's clock, and give the machine a time server that is right, or set its hardware clock")
	}

	if m.Clock.Waiting {
		findings = append(findings, finding(severityWarning, check, "it has not reached a time server, and Talos starts neither etcd nor the kubelet until it has",
			"let it reach one on UDP port 123, name one by DHCP or in its configuration, or turn time sync off there")...)
	}

	return findings
}
