package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"cleanslate.dev/cleanslate/internal/lab/labtest"
)

func TestABadTemplateIsRefusedWithItsLineAndWritesNothing(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "TWIN"), dataDisk("sdc", "TWIN"), dataDisk("sdd", "B")))

	for name, c := range map[string]struct{ template, want string }{
		"an unknown machine":    {strings.Replace(r.template(""), worker, uuidOf(7), 1), `:11: Machine \S+: no such machine is registered; run .cleanslate machine add`},
		"a typo in a key":       {r.template("- name: data\n  serail: B"), `:15: MachineSet test-workers: .*unknown key "serail"`},
		"a typo in the name":    {strings.Replace(r.template(ownB), "owned-disks", "owned-disk", 1), `:13: .*unknown annotation`},
		"an ambiguous selector": {r.template("- {name: data, serial: TWIN}"), `:14: .*ambiguous; it fits sdb .*sdc .*correct the entry`},
		"a selector of nothing": {r.template("- {name: data, serial: NOPE}"), `:14: .*no disk has serial: NOPE; the machine has sda`},
		"the system disk":       {r.template("- {name: data, serial: SYS1}"), `:14: .*it is the system disk`},
		"only the system disk":  {r.template("- {name: data, match: system_disk}"), `:14: .*matches only the system disk`},
		"a broken expression":   {r.template("- {name: data, match: disk.size > 10 * GiB}"), `:14: .*not a valid disk selector`},
		"a reserved patch":      {r.template("", machinePatch(worker, "machine:\n  token: x")), `:20: ConfigPatch .*machine.token is managed by cleanslate`},
		"an invalid result":     {r.template("", machinePatch(worker, "machine: {network: {hostname: a}}")), `:11: .*configuration is invalid`},
	} {
		assert.Regexp(t, "cluster.yaml"+c.want, r.fails("sync", "-f", r.file(c.template)), name)
		assert.JSONEq(t, "[]", r.ok("get", "clusters", "-o", "json"), name)
	}

	assert.Contains(t, r.ok("sync", "--dry-run", "-f", r.file(r.template(ownB))), "create Cluster test")
	assert.JSONEq(t, "[]", r.ok("get", "clusters", "-o", "json"))
}

func TestAMachineOfAnotherClusterIsRefused(t *testing.T) {
	r := newRig(t)
	r.create(r.template(""))

	refusal := r.fails("sync", "-f", r.file(strings.Replace(r.template(""), "name: test", "name: thief", 1)))

	assert.Contains(t, refusal, `cluster.yaml:7: Machine `+controlPlane+`: it belongs to the cluster "test"`)
	assert.Contains(t, r.fails("get", "cluster", "thief"), "not found")
}

func TestWhatDoesNotExistOrAnswerIsSaidSo(t *testing.T) {
	r := newRig(t)

	for _, args := range [][]string{
		{"status", "nope"}, {"delete", "cluster", "nope", "--yes"}, {"report", "nope"}, {"kubeconfig", "nope"}, {"talosconfig", "nope"},
		{"get", "nope"}, {"get", "cluster", "nope"}, {"machine", "disks", uuidOf(7)}, {"disk", "write-off", "nope"}, {"disk", "rebind", "nope"},
	} {
		assert.Contains(t, r.fails(args...), "not found", args)
	}

	assert.Contains(t, r.fails("delete", "clutser", "test"), "not a command")
	assert.Contains(t, r.fails("machine", "add", "not an address"), "is not an address")

	partly := r.run("machine", "add", labtest.Address(t), r.spec.Machines[0].Address)
	assert.NotZero(t, partly.code)
	assert.Contains(t, partly.err, "connection refused; check the address")
	assert.Regexp(t, "updated .*"+controlPlane, partly.out)

	r.stop()
	assert.Contains(t, r.fails("get", "machines"), "does not answer; start it with `cleanslate serve`")
}

func TestWhatAMachineCallsItsDiskStaysText(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "A\x1b[2JB")))

	assert.Contains(t, r.ok("machine", "disks", strings.ToUpper(worker)), "A\uFFFD[2JB")
}
