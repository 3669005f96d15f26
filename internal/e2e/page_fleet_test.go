//go:build browser

package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/lab/browser"
	"cleanslate.dev/cleanslate/internal/lab/labtest"
)

// awkward is a serial that YAML, a query and a shell would each misread.
const awkward = `S6"7: #a&b`

func TestOnThePageMachinesAreRegisteredMadeAClusterAndFound(t *testing.T) {
	inEachBrowser(t, func(t *testing.T, kind browser.Kind) {
		t.Parallel()

		options := lab.Options{NoKubernetes: true}
		withWorker()(&options)
		withWorker(lab.DiskSpec{Name: "nvme0n1", Serial: awkward, Model: "Samsung PM9A3", Transport: "nvme", Size: 96 * lab.MiB}, dataDisk("sdb", "USED"))(&options)

		for i := range options.Spec.Machines {
			options.Spec.Machines[i].Address = labtest.Address(t)
		}

		r := startRig(t, options)
		page := r.browse(kind, r.ok("ui"))

		page.choose("Machines")
		page.choose("Register…")
		page.fill("Addresses", r.spec.Machines[0].Address+"\n"+r.spec.Machines[1].Address)
		page.fill("Labels", "rack=4")
		page.choose("Register")
		page.sees("2 of 2 machines registered")
		page.choose("Close")
		page.sees("1–2 of 2", "maintenance", "rack=4")

		page.syncsAPastedTemplate(r.template("") + page.annotationFor(awkward))
		page.rollsAChangeWithAFile()
		page.findsWhatIsOnTheScreen()

		page.visit("machines/" + worker)
		page.sees("EPHEMERAL", "STATE", "owned, quick", "test / disk-s67ab", "Past wipes")
		page.inspect("machine")
		assert.Equal(t, "128,32,96", page.eval(`[...document.querySelectorAll(".map")].map((e) => Math.round(128 * e.offsetWidth / document.querySelector(".disk > .row").offsetWidth)).sort().join()`))

		page.managesAccessAndBackups()

		before := page.eval("getComputedStyle(document.body).backgroundColor")
		page.choose("Use ")
		assert.NotEqual(t, before, page.eval("getComputedStyle(document.body).backgroundColor"))
	})
}

func (t tab) annotationFor(serial string) string {
	t.choose("Disks")
	t.tick("Choose " + serial)
	t.inspect("disks")
	t.choose("Annotation…")
	t.sees("cleanslate.dev/owned-disks")

	defer t.choose("Close")

	return t.eval(`document.querySelector("[role=dialog] pre").textContent`)
}

func (t tab) syncsAPastedTemplate(text string) {
	t.choose("Template")
	t.fill("Cluster template", strings.Replace(text, "kubernetes:", "kubernets:", 1))
	t.choose("Show the diff")
	t.sees("template:3:")

	t.fill("Cluster template", "\uFEFF"+strings.ReplaceAll(text+"---\n", "\n", "\r\n"))
	t.choose("Show the diff")
	t.sees("join", "own, quick", awkward, "Sync test")

	// A diff is of one text.
	t.reach("Cluster template")
	t.Type(" ")
	t.lacks("Sync test")
	t.fill("Cluster template", text)
	t.choose("Show the diff")
	t.choose("Sync test")
	t.sees("Edit template", "ready")
	t.ok("status", "test", "--wait", patience.String())
	assert.Contains(t, t.ok("sync", "-f", t.file(text)), "as its template says")
}

func (t tab) rollsAChangeWithAFile() {
	t.ok("rollout", "pause", "test")
	t.choose("Edit template")
	t.reach("Cluster template")

	exported := t.eval("document.activeElement.value")
	t.Upload(`document.querySelector("input[type=file]")`, t.file(onCluster(exported, "patches: [{file: patches/sysctl.yaml}]")))
	t.until("have the file's text", func(string) bool {
		return strings.Contains(t.eval(`document.querySelector("textarea").value`), "sysctl")
	})
	t.choose("Show the diff")
	t.sees("Choose patches/sysctl.yaml")
	t.Upload(`document.querySelector("input[type=file]")`, t.file("machine: {sysctls: {vm.swappiness: '7'}}\n"))
	t.sees("Replace patches/sysctl.yaml")
	t.choose("Show the diff")
	t.sees("reconfigure", "vm.swappiness")
	t.inspect("template")
	t.choose("Sync test")

	t.sees("paused", "queue: waiting")
	t.inspect("rollout")
	t.confirm("Resume rollout")
	t.sees("Last rollout", "queue", "apply", "ready")
	t.inspect("last-rollout")
}

func (t tab) findsWhatIsOnTheScreen() {
	t.Type("/pm9a3")
	t.sees("Search", "1–1 of 1", awkward, "No match")
	t.inspect("search")
	t.fill("Search clusters", "v1.13.9 ready")
	t.sees("1–2 of 2")

	t.choose("Machines")
	t.fill("Search the machines", "worker rack=4")
	t.sees("1–1 of 1")
	t.inspect("machines")
	t.choose(t.eval(`document.querySelector("td a").innerText`))
	t.sees("Past wipes")
	t.eval("history.back()")
	t.sees("1–1 of 1", "Register")
	assert.Equal(t, "worker rack=4", t.eval(`document.querySelector("main input").value`))
}

func (t tab) managesAccessAndBackups() {
	t.ok("key", "create", "ci", "--role", "operator", "--cluster", "test-*")
	t.choose("Keys")
	t.sees("test-*")
	t.inspect("keys")
	t.confirm("Revoke")
	t.lacks("test-*")
	assert.NotContains(t, t.ok("key", "list"), "test-*")

	t.choose("Sessions")
	t.choose("New token…")
	t.choose("Create")
	t.sees("shown only now")
	t.choose("Close")
	t.sees("this browser", "reader")
	t.inspect("sessions")

	t.choose("Audit log")
	t.sees("SyncTemplate", "AddMachine")
	t.inspect("audit")
	t.fill("Search the entries", "revokekey accepted")
	t.sees("1–1 of 1", "name=ci")

	t.visit("backups")
	t.sees("etcd of test", "No backups")
	t.inspect("backups")

	backup, err := os.ReadFile(t.save("Save a backup", "*.backup"))
	require.NoError(t, err)
	assert.Contains(t, t.elsewhere().ok("restore", t.file(string(backup)), "--key-file", t.dir.Path("state.key")), "restored 2 machines")
}
