//go:build browser

package e2e

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/lab/browser"
)

const markup = `<img src=x onerror=alert(1)>`

func TestOnThePageAClusterIsDeletedByKeyboardAcrossARestart(t *testing.T) {
	inEachBrowser(t, func(t *testing.T, kind browser.Kind) {
		r := newRig(t, withWorker(dataDisk("sdb", markup), dataDisk("sdc", "ARCHIVE"), lab.DiskSpec{Name: "sdd", Serial: "LARGE", Size: 128 * lab.MiB}),
			withWorker(dataDisk("sdb", "AWAY")))
		template := r.template(`- {name: data, match: 'disk.serial != "ARCHIVE" && disk.size < 100u * MiB'}`)
		r.create(template)
		r.volumeGroup(worker, "sdb")
		r.noise(worker, "sdc")

		archive, page := r.pin(worker, "sdc"), r.browse(kind, r.ok("ui"))

		page.choose("test")
		page.sees("Edit template", "ready", markup, "owned, quick", "spared", "system")
		assert.NotContains(t, page.eval("location.href"), "sign-in")
		assert.Equal(t, "0", page.eval(`document.querySelectorAll("img").length`))
		page.inspect("cluster")

		page.startsOnlyThePlanThatWasShown(template)
		page.carriesOnAfterARestart()
		page.saysPausedAndShowsTheRunningPlan()

		page.confirm("Release backup")
		page.sees("Confirm stopped…", "Abandon…")
		page.inspect("teardown")
		page.visit("")
		page.sees("Overview", "Confirm stopped…")
		page.inspect("overview")
		page.choose("test")
		page.sees("Teardown")
		page.confirm("Confirm stopped")
		page.confirm("Abandon")
		page.sees("2 disks wiped, 1 not wiped", "1 machine abandoned")
		r.freeOfLVM(worker, "sdb")
		archive()

		page.choose("Owed wipes")
		page.sees("AWAY", "Write off machine…")
		page.inspect("owed")
		page.choose("Reports")
		page.sees("1 not wiped")
		page.inspect("reports")

		page.showsAnOwedWipeOnceItIsDone()
		page.givesAReaderAllThatVerifyNeeds()

		page.visit("clusters/test")
		page.sees("3 disks wiped.")
		page.visit("clusters/tset")
		page.sees("no cluster of this name")
	})
}

// What was typed for one plan does not count for the next.
func (t tab) startsOnlyThePlanThatWasShown(template string) {
	t.choose("Delete…")
	t.sees("This wipes 2 disks")
	t.fill("To confirm", "test")

	t.create(onCluster(template, teardownPolicy("holds: [backup]")) + "\n---\nkind: Machine\nname: " + worker +
		"\nannotations:\n  cleanslate.dev/owned-disks: |\n    - {name: large, serial: LARGE, wipe: full}\n")
	t.Type(browser.Enter)
	t.sees("the plan has changed", "This wipes 3 disks")
	t.reach("To confirm")
	t.Type(browser.Enter + "tes" + browser.Enter)
	t.inspect("plan")
	t.ok("status", "test")

	require.NoError(t, t.lab.Machine(secondWorker).PowerOff())
	t.fill("To confirm", "test")
	t.Type(browser.Enter)
	t.sees("tearing down", "holds to be released: backup")
}

func (t tab) carriesOnAfterARestart() {
	t.stop()
	t.sees("The server does not answer")
	t.serve(t.address())
	t.lacks("The server does not answer")
}

func (t tab) saysPausedAndShowsTheRunningPlan() {
	t.confirm("Pause")
	assert.NotContains(t, t.sees("paused"), "tearing down")
	t.visit("clusters")
	assert.NotContains(t, t.sees("Owned disks", "paused"), "tearing down")
	t.inspect("clusters")

	t.choose("test")
	t.choose("See the plan")
	assert.NotContains(t, t.sees("running plan", "LARGE", "wipe full", "Policy: keep"), "Delete the cluster")
	assert.Equal(t, "0", t.eval(`document.querySelectorAll("main input").length`))

	t.choose("Change the volume policy")
	t.tick("Delete the claims")
	t.sees("Policy: delete", "Change the teardown")

	t.choose("test")
	t.confirm("Resume")
	t.sees("tearing down")
}

func (t tab) showsAnOwedWipeOnceItIsDone() {
	t.choose("test")
	t.sees("admin released the hold backup", "still owed", "Timeline")
	assert.Regexp(t, `(?s)pause|holds.*release.*wipe.*reset`, t.eval(`document.querySelector(".legend").innerText`))
	t.inspect("report")

	require.NoError(t, t.lab.Machine(secondWorker).PowerOn(true))
	assert.NotContains(t, t.sees("3 disks wiped.", "it came back"), "not wiped")
	assert.Regexp(t, `wiped, quick\s+AWAY(?s:.*)\d\d:\d\d:\d\d UTC(?s:.*)test-[0-9a-f]{12}`,
		t.eval(`[...document.querySelectorAll("tr")].find((row) => row.innerText.includes("AWAY")).innerText`))
}

func (t tab) givesAReaderAllThatVerifyNeeds() {
	t.open(t.ok("ui", "--role", "reader"))
	t.sees("admin (reader)")
	t.choose("Records")
	t.sees("1–9 of 9")
	t.inspect("records")
	t.fill("Search the records", "wiped full")
	t.choose(regexp.MustCompile(`test-[0-9a-f]{12}`).FindString(t.sees("1–1 of 1", "LARGE")))
	t.sees("Every byte zeroed and read back", "Clear")
	t.inspect("record")

	t.save("Save record", "test-*.json")
	t.save("Save public key", "*.pem")

	// The command runs beside the saved files, and without the server's folder.
	args := strings.Fields(regexp.MustCompile(`cleanslate (record verify .*)`).FindStringSubmatch(t.sees())[1])

	for i, arg := range args {
		if filepath.Ext(arg) != "" {
			args[i] = filepath.Join(t.Downloads, arg)
		}
	}

	assert.Contains(t, t.elsewhere().ok(args...), "The signature is good")
}

func TestOnThePageEachRoleGetsItsOwnRemediesAndAWrittenOffDiskHoldsData(t *testing.T) {
	r := newRig(t, withWorker(dataDisk("sdb", "OLD")), withWorker(dataDisk("sdb", "LOST")))
	r.create(r.template(`- {name: data, match: 'disk.size < 100u * MiB', wipe: full}`))
	require.NoError(t, r.lab.Machine(worker).ReplaceDisk("sdb", lab.DiskSpec{Serial: "NEW"}))
	require.NoError(t, r.lab.Machine(worker).Reboot(false))
	r.noise(worker, "sdb")
	r.noise(secondWorker, "sdb")

	page := r.browse(browser.Chromium, r.ok("ui", "--role", "reader"))
	assert.NotContains(t, page.sees("1\nMissing disks", "cleanslate disk rebind"), "Choose disk")

	require.NoError(t, r.lab.Machine(secondWorker).PowerOff())

	finish := r.startDeletingLeavingUndone()

	page.open(r.ok("ui", "--role", "operator"))
	assert.NotContains(t, page.sees("admin (operator)"), "Keys")
	page.choose("test")
	page.sees("tearing down")
	page.confirm("Confirm stopped")
	page.confirm("Abandon")
	page.choose("Choose disk…")
	page.fill("Path", "/dev/sdb")
	page.Type(browser.Enter)
	page.sees("Erase this disk?", "NEW")
	page.inspect("dialog")
	assert.NotZero(t, r.nonZero(worker, "sdb"))
	page.choose("Erase this disk")
	page.sees("1 disk wiped, 2 not wiped")
	finish()
	assert.Zero(t, r.nonZero(worker, "sdb"))

	page.choose("Owed wipes")
	assert.NotContains(t, page.sees("LOST", "Waits for"), "Write off machine…")
	page.open(r.ok("ui"))
	page.sees("admin (admin)")
	page.confirm("Write off machine", "Reason", "sold")
	page.lacks("LOST")

	require.NoError(t, r.lab.Machine(secondWorker).PowerOn(true))
	page.visit("machines/" + secondWorker)
	page.sees("maintenance", "holds data", "Its last wipe was not done", "written off")
	page.visit("disks?disks=holds+data")
	page.sees("1–1 of 1", "LOST")
}

func TestOnThePageEtcdIsBackedUpAHookSkippedAndANewAddressGiven(t *testing.T) {
	r := newRig(t, withKubernetes, withWorker(dataDisk("sdb", "B")))
	r.create(onCluster(r.template(ownB), teardownPolicy("hooks:\n"+hook("check", "echo '"+markup+"'; exit 1"))))

	page := r.browse(browser.Chromium, r.ok("ui"))
	page.choose("Backups")
	page.choose("Back up now")
	page.choose("Verify")
	page.sees("The backup is whole", "bootstrapSpec")

	finish := r.startDeletingLeavingUndone()

	page.visit("clusters/test")
	page.sees("Teardown", "Retry hook-check")
	require.NoError(t, r.lab.Machine(worker).PowerOff())
	page.confirm("Skip hook-check")
	page.sees("hook-check: left undone")

	page.choose("New address…")
	page.fill("Address", r.spec.Machines[0].Address)
	page.Type(browser.Enter)
	page.sees("A machine has answered", controlPlane)
	page.Type(browser.Escape)
	page.lacks("A machine has answered")

	require.NoError(t, r.lab.Machine(worker).PowerOn(false))
	page.sees("1 disk wiped. Left undone: hook-check.")
	finish()
	page.choose("Read the report")
	page.sees("Hooks", markup)
}
