package e2e

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/siderolabs/gen/xslices"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/lab/labtest"
	"cleanslate.dev/cleanslate/internal/state/datadir"
)

// doctor returns each subject's findings, a line for each, and the exit code.
func (r *rig) doctor(addresses ...string) (map[string]string, int) {
	r.Helper()

	o, response := r.run(append([]string{"doctor", "-o", "json"}, addresses...)...), &pb.DiagnoseResponse{}
	require.NoError(r, protojson.Unmarshal([]byte(o.out), response), o.err)

	lines := map[string]string{}

	for _, f := range response.Findings {
		lines[f.Subject] += strings.TrimPrefix(f.Severity.String(), "SEVERITY_") + " " + f.Message + " / " + f.Remedy + "\n"
	}

	return lines, o.code
}

func lastMachine(change func(*lab.MachineSpec)) setup {
	return func(o *lab.Options) { change(&o.Spec.Machines[len(o.Spec.Machines)-1]) }
}

func TestDoctorGivesAHealthyMachineOneLineAndChangesNothing(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "DATA")))
	before, auditLog := r.changes(), r.ok("get", "auditentries")

	text := r.ok("doctor")
	t.Log("\n" + text)

	for _, machine := range r.spec.Machines {
		hostname := "talos-" + strings.ReplaceAll(machine.Address, ".", "-")

		assert.Equal(t, 1, strings.Count(text, hostname+" "), text)
		assert.Regexp(t, "(?m)^ok +"+hostname+" +Talos v1.13.9 answers at "+machine.Address+":50000 in maintenance mode; wipes use cleanslate-wipe$", text)
	}

	assert.Contains(t, text, "remedy: put cleanslate-wipe-linux-", "the tests build it for one architecture")
	assert.Equal(t, before, r.changes())
	assert.Equal(t, auditLog, r.ok("get", "auditentries"))

	r.create(r.template(""))

	for _, addresses := range [][]string{nil, {r.spec.Machines[1].Address}} {
		found, code := r.doctor(addresses...)
		assert.Zero(t, code)
		assert.Regexp(t, `^OK .*:50000; wipes use cleanslate-wipe / \n$`, found[worker])
	}
}

func TestDoctorExitsZeroWithWarnings(t *testing.T) {
	r := newRig(t,
		withWorker(dataDisk("vdb", "")), lastMachine(func(m *lab.MachineSpec) { m.Talos, m.ClockOffset = "v1.11.5", -5*time.Minute }),
		withWorker(), lastMachine(func(m *lab.MachineSpec) { m.BehindNAT = true }))
	require.NoError(t, os.Chmod(r.dir.Path(datadir.AdminKey), 0o644))

	found, code := r.doctor()
	assert.Zero(t, code)
	assert.Regexp(t, `WARNING .*admin.key has mode 0644`, found["server"])
	assert.Regexp(t, `^OK .*Talos's own calls.*\nWARNING .*mounted.*\nWARNING .*on vdb.*\nWARNING .*[45]m\d+s behind`, found[worker])
	assert.Contains(t, found[secondWorker], "OK its certificate does not name "+r.spec.Machines[2].Address)
}

func TestDoctorNamesAClockThatKeepsAMachineOutOfReach(t *testing.T) {
	r := newRig(t, lastMachine(func(m *lab.MachineSpec) { m.ClockOffset = 2 * time.Hour }), withWorker())

	found, code := r.doctor()
	assert.Equal(t, 1, code)
	assert.Regexp(t, `ERROR its clock is at least (1h59m|2h0m)\d+s ahead`, found[controlPlane])

	r.ok("sync", "--yes", "-f", r.file(r.template("")))
	r.eventually(func(c *assert.CollectT) {
		found, _ = r.doctor()
		assert.Regexp(c, `^ERROR .*not valid at this time.* / correct the clock`, found[controlPlane])
	})
}

func TestDoctorNamesTheCauseOfEachFailedDial(t *testing.T) {
	r := newRig(t, withWorker())
	require.NoError(t, r.lab.Machine(worker).PowerOff())

	taken := r.spec.Machines[1].Address
	found, code := r.doctor()
	assert.Equal(t, 1, code)
	assert.Regexp(t, `^ERROR .*connection refused / check the port`, found[worker])

	stranger := uuidOf(9)
	labtest.Start(t, lab.Options{NoKubernetes: true, Spec: lab.Spec{Machines: []lab.MachineSpec{{UUID: stranger, Address: taken, Disks: []lab.DiskSpec{dataDisk("sda", "A")}}}}})

	for _, addresses := range [][]string{nil, {taken}} {
		found, _ = r.doctor(addresses...)
		assert.Regexp(t, `^ERROR .*another machine, `+stranger+`, answers there / find`, found[worker])
	}

	assert.Regexp(t, `^OK .*is not registered.*\nWARNING it has no system disk`, found[stranger])
	assert.NotContains(t, r.ok("get", "machines"), stranger)

	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()

	// The kernel completes each connection, and nobody answers on it.
	unreachable := xslices.Map(make([]int, 200), func(int) string {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, listener.Close()) })

		return listener.Addr().String()
	})

	found, _ = r.doctor(append(unreachable, web.Listener.Addr().String(), "no address", r.spec.Machines[0].Address)...)
	assert.Contains(t, found[web.Listener.Addr().String()], "not a usable Talos API")
	assert.Contains(t, found["no address"], "is not an address")
	assert.Regexp(t, `^OK `, found[controlPlane])

	for _, address := range unreachable {
		assert.Regexp(t, `^ERROR .*no answer / check that the machine is on`, found[address])
	}
}

func TestDoctorSaysThatAMachineIsAnotherClusters(t *testing.T) {
	r := newRig(t, withWorker())
	r.create(r.template(""))

	other := &rig{T: t, dir: datadir.Dir(t.TempDir())}
	other.options.Provider = r.options.Provider
	other.serve(labtest.Address(t) + ":8080")

	defer other.stop()

	address := r.spec.Machines[0].Address + ":50000"
	found, code := other.doctor(address)
	assert.Equal(t, 1, code)
	assert.Regexp(t, "^ERROR .*does not accept our credentials / .*`cleanslate import`", found[address])
}

func TestDoctorReportsAMissingServerAsAFinding(t *testing.T) {
	r := newRig(t)
	r.stop()

	found, code := r.doctor()
	assert.Equal(t, 1, code)
	assert.Regexp(t, "^ERROR the server at .* does not answer / start it with `cleanslate serve`", found["server"])

	found, code = (&rig{T: t, dir: datadir.Dir(t.TempDir())}).doctor()
	assert.Equal(t, 1, code)
	assert.Regexp(t, "^ERROR no server has run in .* / start `cleanslate serve`", found["server"])
}
