package server

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cosi-project/runtime/pkg/safe"
	"golang.org/x/sync/errgroup"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/service/connect"
)

const releasesAtOnce = 64

var errMetaReadOnly = errors.New("in maintenance mode Talos takes no write to META")

// releaseMarks lets go of the machines of a cluster that is being forgotten, and warns of each that keeps its mark.
func (s *service) releaseMarks(ctx context.Context, nodes []*omni.MachineSetNode) []string {
	var group errgroup.Group

	group.SetLimit(releasesAtOnce)

	warnings := make([]string, len(nodes))

	for i, node := range nodes {
		group.Go(func() error {
			if err := s.releaseMark(ctx, node.Metadata().ID()); err != nil {
				warnings[i] = fmt.Sprintf("machine %s stays marked as this server's, so another one needs --take-over to add it: %v", node.Metadata().ID(), err)
			}

			return nil
		})
	}

	_ = group.Wait() // each failure is a warning

	return slices.DeleteFunc(warnings, func(warning string) bool { return warning == "" })
}

// releaseMark writes nothing to a machine that this membership never marked.
func (s *service) releaseMark(ctx context.Context, id string) error {
	expected, err := connect.Expect(ctx, s.state, id)
	if claim := expected.Machine.GetClaim(); err != nil || expected.Incarnation == "" ||
		(claim.GetMark().GetIncarnation() != expected.Incarnation && claim.GetNext().GetIncarnation() != expected.Incarnation) {
		return err
	}

	node, err := connect.Dial(ctx, s.state, id)
	if err != nil {
		return err
	}

	defer node.Close()

	if !node.Configured {
		return errMetaReadOnly
	}

	return connect.Marker{Reader: s.state, Node: node, Change: func(change func(*pb.MachineSpec)) error {
		_, err := safe.StateUpdateWithConflicts(ctx, s.state, resources.NewMachine(id).Metadata(), func(res *resources.Machine) error {
			change(object.Spec(res))

			return nil
		})

		return err
	}}.Release(ctx)
}
