package teardown

import (
	"context"

	"cleanslate.dev/cleanslate/controllers/internal/fingerprint"
	"cleanslate.dev/cleanslate/internal/disk"
)

// compare lists the machine's disks, and compares those that only their content identifies with their fingerprints.
func (r *release) compare(ctx context.Context, always bool) error {
	disks, err := r.node.Disks(ctx)
	if err != nil {
		return err
	}

	r.drives = disk.Group(disks)

	result, err := fingerprint.Check{Job: r.Job, Node: r.node, Agent: r.agent, Chain: r.chain, Drives: r.drives, Always: always}.Run(ctx)
	r.chain = result.Chain

	return err
}

// compare reads the disks that only their content identifies once more, and has the wipe expect what was found.
func (w *programWipe) compare(ctx context.Context, check fingerprint.Check) error {
	check.Job, check.Agent, check.Chain, check.Always = w.Job, w.program, w.chain, true

	result, err := check.Run(ctx)
	w.chain, w.request.Marks = result.Chain, result.Marks

	return err
}

// compare goes by Talos's view alone.
func (w *talosWipe) compare(ctx context.Context, drives disk.Drives) error {
	result, err := fingerprint.Check{Job: w.Job, Node: w.node, Chain: w.chain, Drives: drives}.Run(ctx)
	w.chain = result.Chain

	return err
}
