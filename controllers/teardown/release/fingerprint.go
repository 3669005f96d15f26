package release

import (
	"context"

	"cleanslate.dev/cleanslate/controllers/internal/fingerprint"
	"cleanslate.dev/cleanslate/internal/domain/disk"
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
