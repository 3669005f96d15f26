package wipeagent

import (
	"context"

	"github.com/siderolabs/gen/xslices"

	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/wipe/event"
)

// Marks returns, by kernel name, the marks of each disk that the drives may be. One that cannot be read is left out.
func (p *Agent) Marks(ctx context.Context, node *talos.Node, drives disk.Drives) (map[string][]string, error) {
	ctx, cancel := context.WithTimeout(ctx, scanTimeout)
	defer cancel()

	separate := disk.Drives(xslices.FlatMap(drives, func(d *disk.Drive) []*disk.Drive { return d.Separate() }))
	marks, sameAs := map[string][]string{}, map[string]string{}

	err := p.run(ctx, node, []string{"scan"}, separate, nil, func(i int, e event.Event) error {
		switch {
		case e.Scanned == nil:
		case e.Scanned.SameAs != "":
			sameAs[separate[i].Name()] = e.Scanned.SameAs
		default:
			marks[separate[i].Name()] = e.Scanned.Marks
		}

		return nil
	})

	for _, one := range separate {
		for alias, path := range sameAs {
			if found, read := marks[one.Name()]; read && path == disk.DevPath(one.Name()) {
				marks[alias] = found
			}
		}
	}

	return marks, err
}
