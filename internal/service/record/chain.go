package record

import (
	"context"
	"fmt"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/naming"
	"cleanslate.dev/cleanslate/internal/state/query"
	"cleanslate.dev/cleanslate/internal/state/store"
)

// chain is the end of the server's chain of records, in which each names the digest of the one before.
type chain struct {
	// end is nil until it has been looked for, and again after a write whose outcome is not known.
	end *link
	mu  sync.Mutex
}

// link is what a record needs of the one before. The first has the zero value.
type link struct {
	sequence uint64
	digest   string
}

// Append signs a record as the next in the chain, and stores it in res. No record is ever changed: if res exists, that stands.
// It returns the record that is stored.
func (s *Signer) Append(ctx context.Context, st store.View, res *resources.WipeRecord, record *pb.Record, now time.Time) (*pb.Record, error) {
	record = proto.CloneOf(record)
	record.Signed = timestamppb.New(now)

	machine, err := query.History(ctx, st.NoCopy(), record.Wipe.Machine)
	if err != nil {
		return nil, err
	}

	if record.Cluster != "" {
		res.Metadata().Labels().Set(omni.LabelCluster, record.Cluster)
	}

	record.Chassis, record.Hostname = proto.CloneOf(machine.GetChassis()), naming.LastHostname(machine)

	// Writes reach the disk in order, so none need wait for it while it holds up the others.
	if err = s.link(ctx, st.NoCopy().NoSync(), res, record); err != nil {
		return nil, fmt.Errorf("storing the record %s: %w", res.Metadata().ID(), err)
	}

	stored, err := query.Lookup(ctx, st.NoCopy(), resources.NewWipeRecord, res.Metadata().ID())

	return proto.CloneOf(stored.GetRecord()), err
}

func (s *Signer) link(ctx context.Context, st store.View, res *resources.WipeRecord, record *pb.Record) error {
	s.chain.mu.Lock()
	defer s.chain.mu.Unlock()

	if known, err := query.Lookup(ctx, st, resources.NewWipeRecord, res.Metadata().ID()); known != nil || err != nil {
		return err
	}

	last, err := s.chain.take(ctx, st)
	if err != nil {
		return err
	}

	record.Sequence, record.Previous = last.sequence+1, last.digest

	var text []byte

	if res.TypedSpec().Value, text, err = s.Sign(record); err != nil {
		return err
	}

	if err = st.Create(ctx, res); err == nil {
		s.chain.end = &link{sequence: record.Sequence, digest: digest(text)}
	}

	return err
}

// take returns the end, and forgets it.
func (c *chain) take(ctx context.Context, st store.View) (link, error) {
	if end := c.end; end != nil {
		c.end = nil

		return *end, nil
	}

	var last *pb.Record

	all, err := query.Specs(ctx, st, resources.NewWipeRecord)
	for _, spec := range all {
		if spec.Record.Sequence > last.GetSequence() {
			last = spec.Record
		}
	}

	if last == nil {
		return link{}, err
	}

	text, err := signedText(last)

	return link{sequence: last.Sequence, digest: digest(text)}, err
}
