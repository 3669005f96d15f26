package main

import "fmt"

const faultVariable = "SIMULATION_FAULT"

// planted adds a file to a package, in which planted(NAME) tells whether a fault is on.
func planted(dir, pkg string) edit {
	return edit{file: dir + "/planted.go", new: fmt.Sprintf(`package %s

import "os"

func planted(name string) bool { return os.Getenv(%q) == name }
`, pkg, faultVariable)}
}

func before(file, text, more string) edit { return edit{file, text, more + "\n" + text} }

// faultEdits are mistakes that the simulation must find. internal/simulation/planted_test.go says how each shows.
var faultEdits = []edit{
	// Whatever is in a disk's slot is taken for it.
	planted("internal/domain/disk", "disk"),
	after("internal/domain/disk/resolve.go", "found := xslices.Filter(candidates, func(d *Drive) bool { return d.Is(id) })", `
		if planted("skip-identity-check") && id.GetPartitionUuid() == "" && len(found) == 0 {
			found = xslices.Filter(candidates, func(d *Drive) bool { return d.Identity.BusPath == id.GetBusPath() })
		}`),

	// The start of a wipe is stored only once the agent has run.
	planted("controllers/teardown/wipe", "wipe"),
	before("controllers/teardown/wipe/agent.go", "// A blocker stays until the wipe agent gets on with the disk", `
		if planted("act-before-intent") {
			return nil
		}`),
	after("controllers/teardown/wipe/agent.go", "case e.Done != nil:", `
		if planted("act-before-intent") {
			_ = w.change(ctx, id, func(s *pb.DiskWipeSpec) { s.Wipe.Identity, s.Wipe.Started = t.Drive.Identity, w.Timestamp() })
		}`),

	// A wipe whose answer does not come counts as done.
	planted("internal/infra/wipeagent", "wipeagent"),
	before("internal/infra/wipeagent/run.go", "return asRefusal(err)", `
		if planted("trust-lost-reply") && command[0] == "quick" && talos.Unanswered(err) {
			for i := range drives {
				_ = hear(i, event.Event{Done: &event.Done{}})
			}

			return nil
		}`),

	// A reset counts as done once it has been asked for.
	planted("controllers/teardown/reset", "reset"),
	before("controllers/teardown/reset/reset.go", "if !r.configured {", `
		if planted("trust-accepted-reset") && r.spec.Call != nil {
			return teardown.Done("reset"), nil
		}`),

	// A rebind is stored although the reset has ended since it was checked.
	planted("internal/server", "server"),
	after("internal/server/decision.go", "now, err := s.findOwed(ctx, id)", `
		if planted("rebind-after-reset") {
			now, err = found, nil
		}`),
	planted("internal/state/query", "query"),
	{"internal/state/query/reserve.go", `{ return reserve("machine " + id) }`, `{
		if planted("rebind-after-reset") {
			return func() {}
		}

		return reserve("machine " + id)
	}`},

	// A machine is what the state takes it for, whatever its mark says.
	planted("internal/domain/mark", "mark"),
	after("internal/domain/mark/judge.go", "func (e Expectation) Judge(seen Evidence) *pb.Dispute {", `
		if planted("ignore-marks") {
			return nil
		}`),

	// A machine that has a rollout slot does not count towards the limit.
	planted("internal/domain/rollout", "rollout"),
	after("internal/domain/rollout/member.go", "func (m Member) busy() bool {", `
		if planted("forget-slots") {
			return false
		}`),
}
