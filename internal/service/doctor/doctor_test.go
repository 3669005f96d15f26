package doctor

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/blang/semver/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/talos"
)

// expect takes, for each finding, its severity and check, a colon, and a part of its message or remedy.
func expect(t *testing.T, findings Findings, subject string, want ...string) {
	t.Helper()
	require.Len(t, findings, len(want), "%v", findings)

	for i, f := range findings {
		kind, text, _ := strings.Cut(want[i], ": ")

		assert.Equal(t, kind, strings.ToLower(strings.NewReplacer("SEVERITY_", "", "CHECK_", "").Replace(fmt.Sprint(f.Severity, " ", f.Check))))
		assert.Contains(t, f.Message+" / "+f.Remedy, text)
		assert.Equal(t, subject, f.Subject)
		assert.Equal(t, f.Severity == severityOK, f.Remedy == "", "%v", f)
	}
}

func TestTheServerGetsOneLineAndOneForEachFault(t *testing.T) {
	const day = 24 * time.Hour

	now := time.Unix(1e9, 0)
	valid := func(since, until time.Duration) *x509.Certificate {
		return &x509.Certificate{NotBefore: now.Add(-since), NotAfter: now.Add(until)}
	}

	for name, c := range map[string]struct {
		server Server
		want   []string
	}{
		"healthy": {server: Server{
			Builds: []Build{{Arch: "amd64"}}, Keys: []KeyFile{{Mode: 0o600}, {Mode: 0o400}}, Space: &Space{Free: lowSpace}, Certificate: valid(300*day, 31*day),
		}},
		"a missing build":        {Server{Builds: []Build{{Arch: "arm64", Err: fs.ErrNotExist}}}, []string{"warning mechanism: cleanslate-wipe-linux-arm64"}},
		"a key for the group":    {Server{Keys: []KeyFile{{Path: "/k", Mode: 0o640}}}, []string{"warning key_files: chmod 600 /k"}},
		"a key others can write": {Server{Keys: []KeyFile{{Path: "/k", Mode: 0o602}}}, []string{"warning key_files: 0602"}},
		"a lost key":             {Server{Keys: []KeyFile{{Path: "/k", Err: fs.ErrNotExist}}}, []string{"error key_files: put /k back"}},
		"little space":           {Server{Space: &Space{Free: 100 << 20}}, []string{"warning free_space: 100 MiB"}},
		"no space":               {Server{Space: &Space{}}, []string{"error free_space: 0 B"}},
		"unknown space":          {Server{Space: &Space{Err: fs.ErrNotExist}}, []string{"warning free_space: cannot be read"}},
		"a certificate's end":    {Server{Certificate: valid(300*day, 29*day)}, []string{"warning certificate: expires at 2001-10-08"}},
		"an expired certificate": {Server{Certificate: valid(300*day, -time.Second)}, []string{"error certificate: expired"}},
		"a new short-lived one":  {server: Server{Certificate: valid(day, 6*day)}},
		"an old short-lived one": {Server{Certificate: valid(6*day, day)}, []string{"warning certificate: expires"}},
	} {
		t.Run(name, func(t *testing.T) {
			c.server.Now, c.server.Version = now, "v1"

			expect(t, c.server.Check(), ServerSubject, append([]string{"ok reach: cleanslate v1"}, c.want...)...)
		})
	}
}

func TestOnlyAnotherVersionOfTheCommandIsAFinding(t *testing.T) {
	expect(t, Command("v1", "v1"), ServerSubject)
	expect(t, Command("v2", "v1"), ServerSubject, "warning version: cleanslate v1, but this command is v2")
}

func healthy() Machine {
	return Machine{ID: "m", Version: semver.MustParse("1.13.9"), Registered: true, Spec: &pb.MachineSpec{
		Mode: pb.MachineMode_MACHINE_MODE_CONFIGURED, ConfiguredAddress: "a:50000", MaintenanceAddress: "a:50000", TalosVersion: "v1.13.9", Arch: "arm64",
		Disks: []*pb.Disk{{Name: "sda", Serial: "SYS", Size: 1, System: true}},
	}}
}

func TestAMachineGetsOneLineAndOneForEachFault(t *testing.T) {
	runs := func(version string) func(*Machine) {
		return func(m *Machine) { m.Version = semver.MustParse(version) }
	}
	off := func(offset time.Duration) func(*Machine) { return func(m *Machine) { m.Clock.Offset = offset } }
	tried := func(last *pb.AgentCheck) func(*Machine) { return func(m *Machine) { m.Spec.Agent = last } }

	for name, c := range map[string]struct {
		change func(*Machine)
		want   []string
	}{
		"healthy":              {change: func(*Machine) {}},
		"1.8":                  {runs("1.8.4"), []string{"error version: cannot wipe"}},
		"1.9":                  {runs("1.9.0"), []string{"warning version: while it is mounted"}},
		"1.12.1":               {runs("1.12.1"), []string{"warning version: while it is mounted"}},
		"1.12.2":               {runs("1.12.2"), []string{"warning version: cannot run cleanslate-wipe"}},
		"a beta of 1.13":       {change: runs("1.13.0-beta.1")},
		"a later Talos":        {runs("1.99.0"), []string{"warning version: newer than"}},
		"no build":             {func(m *Machine) { m.NoBuild = fs.ErrNotExist }, []string{"warning mechanism: cleanslate-wipe-linux-arm64"}},
		"a run":                {change: tried(&pb.AgentCheck{TalosVersion: "v1.13.9"})},
		"a refusal":            {tried(&pb.AgentCheck{TalosVersion: "v1.13.9", Refusal: "denied"}), []string{"warning mechanism: not read back: denied"}},
		"an earlier refusal":   {change: tried(&pb.AgentCheck{TalosVersion: "v1.13.8", Refusal: "denied"})},
		"a failure":            {tried(&pb.AgentCheck{Failure: "no memory"}), []string{"warning mechanism: may wait: no memory"}},
		"no system disk":       {func(m *Machine) { m.Spec.Disks = nil }, []string{"warning mechanism: install.disk"}},
		"unnamed":              {func(m *Machine) { m.Unnamed = true }, []string{"warning certificate: cleanslate adds"}},
		"unnamed, imported":    {func(m *Machine) { m.Unnamed, m.Imported = true, true }, []string{"warning certificate: add a to machine.certSANs"}},
		"unnamed, and free":    {func(m *Machine) { m.Unnamed, m.Spec.Mode = true, pb.MachineMode_MACHINE_MODE_MAINTENANCE }, []string{"ok certificate: when it joins"}},
		"a kernel argument":    {func(m *Machine) { m.Spec.FetchesConfig = true }, []string{"warning config_source: talos.config="}},
		"user data":            {func(m *Machine) { m.Spec.Platform, m.Spec.MaintenanceAddress = "aws", "" }, []string{"warning config_source: aws"}},
		"a cloud without it":   {change: func(m *Machine) { m.Spec.Platform = "aws" }},
		"a clock that is near": {change: off(-59 * time.Second)},
		"a clock ahead":        {off(2 * time.Minute), []string{"warning clock: 2m0s ahead of"}},
		"a clock far behind":   {off(-time.Hour), []string{"error clock: 1h0m0s behind"}},
		"no time server":       {func(m *Machine) { m.Clock.Waiting = true }, []string{"warning clock: UDP port 123"}},
		"an unread clock":      {func(m *Machine) { m.ClockErr = errors.New("no answer") }, []string{"warning clock: not known"}},
	} {
		t.Run(name, func(t *testing.T) {
			m := healthy()
			c.change(&m)

			expect(t, m.Check(), "m", append([]string{"ok reach: answers at a:50000"}, c.want...)...)
		})
	}
}

func TestAMachinesLineNamesItsMechanism(t *testing.T) {
	m := healthy()
	assert.Equal(t, "Talos v1.13.9 answers at a:50000; wipes use cleanslate-wipe", m.Check()[0].Message)

	m.Obstacle, m.Registered, m.Spec.Mode = fs.ErrNotExist, false, pb.MachineMode_MACHINE_MODE_MAINTENANCE
	assert.Equal(t, "Talos v1.13.9 answers at a:50000 in maintenance mode and is not registered; wipes use Talos's own calls", m.Check()[0].Message)

	m.Version = semver.MustParse("1.8.0")
	assert.NotContains(t, m.Check()[0].Message, "wipes")
}

func TestDisksThatTheirIdentityDoesNotTellApartAreFound(t *testing.T) {
	for name, c := range map[string]struct {
		disks []*pb.Disk
		want  []string
	}{
		"a serial or a WWID":       {disks: []*pb.Disk{{Name: "sdb", Serial: "B"}, {Name: "sdc", Wwid: "naa.5c"}}},
		"weak, but never owned":    {disks: []*pb.Disk{{Name: "sr0", Cdrom: true}, {Name: "loop0"}, {Name: "dm-0"}, {Name: "vda", System: true}}},
		"weak":                     {[]*pb.Disk{{Name: "vdb", BusPath: "/1"}, {Name: "vdc", BusPath: "/2", Serial: "0000"}}, []string{"warning disk_identity: on vdb, vdc,"}},
		"weak in one slot":         {[]*pb.Disk{{Name: "vdb"}, {Name: "vdc"}}, []string{"warning disk_identity: neither", "error disk_identity: the same bus path"}},
		"a serial and size":        {[]*pb.Disk{{Name: "sdb", Serial: "X"}, {Name: "sdc", Serial: "X"}}, []string{"error disk_identity: sdb, sdc have the same serial, X"}},
		"the system disk's serial": {[]*pb.Disk{{Name: "sdb", Serial: "SYS", Size: 1}}, []string{"error disk_identity: identifies sdb,"}},
		"a serial, not the WWID": {
			[]*pb.Disk{{Name: "sdb", Serial: "X", Wwid: "naa.5b"}, {Name: "sdc", Serial: "X", Wwid: "naa.5c"}}, []string{"warning disk_identity: the same serial, X"},
		},
		"a WWID in two spellings": {
			[]*pb.Disk{{Name: "sdb", Wwid: "naa.5b", Size: 1}, {Name: "sdc", Wwid: "0x5B", Size: 2}}, []string{"warning disk_identity: the same WWID, naa.5b, so a selector"},
		},
		"both, not the size": {
			[]*pb.Disk{{Name: "sdb", Serial: "X", Wwid: "naa.5b", Size: 1}, {Name: "sdc", Serial: "X", Wwid: "naa.5b", Size: 2}}, []string{"warning disk_identity: sdb, sdc"},
		},
		"two paths": {[]*pb.Disk{{Name: "sdb", Wwid: "naa.5b"}, {Name: "sdc", Wwid: "naa.5b"}}, []string{"warning disk_identity: so they are owned together"}},
	} {
		t.Run(name, func(t *testing.T) {
			m := healthy()
			m.Spec.Disks = append(m.Spec.Disks, c.disks...)

			expect(t, m.Check()[1:], "m", c.want...)
		})
	}
}

func TestEachCauseOfAFailedDialHasARemedyOfItsOwn(t *testing.T) {
	remedies := map[string]bool{}

	for cause := talos.CauseCredentials; cause <= talos.CauseOtherMachine; cause++ {
		findings := Unreachable("m", fmt.Errorf("wrapped: %w", &talos.DialError{Failures: []talos.Failure{{Address: "a", Message: "a: why", Cause: cause}}}), nil)

		expect(t, findings, "m", "error reach: at a: why")
		assert.False(t, remedies[findings[0].Remedy], cause)

		remedies[findings[0].Remedy] = true
	}
}

func TestAMachineThatIsKnownToBeOffIsNoError(t *testing.T) {
	unreachable := &talos.DialError{Failures: []talos.Failure{{Address: "a", Cause: talos.CauseNoAnswer}, {Address: "b", Cause: talos.CauseRefused}}}

	expect(t, Unreachable("m", unreachable, &pb.Power{State: power.Stopped}), "m", "warning reach: stopped")
	expect(t, Unreachable("m", unreachable, &pb.Power{State: power.Unknown}), "m", "error reach: firewalls", "error reach: booted")
}
