//go:build simulation

package simulation

import (
	"context"
	"time"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/api/pb"
)

func (m *machine) ownedDisk(entry string) string { return m.uuid + "." + entry + ".0" }

// rebind asks for a disk to be wiped with the teardown that runs. Once the server has agreed, an earlier wipe no longer counts.
func (s *schedule) rebind(ctx context.Context, api *client.Client, d *disk, request *pb.RebindDiskRequest) error {
	if request.Serial != "" {
		shown, err := api.RebindDisk(ctx, &pb.RebindDiskRequest{Id: request.Id, Serial: request.Serial, DryRun: true})
		if err != nil {
			return err
		}

		request.ExpectContent = shown.ContentDigest
	}

	began := time.Now()
	d.asked, d.rebinds = true, d.rebinds+1

	_, err := api.RebindDisk(ctx, request)
	if s.log(d, "is rebound:", err == nil); err == nil {
		d.rebound = began
	}

	return err
}

// replaceDisk has the operator rebind a disk that was swapped, as soon as a step waits for it.
func (s *schedule) replaceDisk(c cluster) {
	s.create(c)

	m := pick(s, s.machines...)

	s.startDeleting(func() {
		s.reserve(m)
		m.replacement, m.reserved = s.swap(m.quick), false
	})
	s.await(gone)
	s.settle()
}

// wipeAgain has the operator rebind a disk unasked, at any moment of a deletion.
func (s *schedule) wipeAgain(c cluster) {
	s.create(c)
	s.disturb(2)
	s.askToDelete()

	for range 1 + s.IntN(2) {
		s.awaitMoment()

		m, entry := pick(s, s.machines...), pick(s, "quick", "full")

		// It may be too late for that.
		_ = s.try(func(ctx context.Context, api *client.Client) error {
			return s.rebind(ctx, api, map[string]*disk{"quick": m.quick, "full": m.full}[entry], &pb.RebindDiskRequest{Id: m.ownedDisk(entry)})
		})
	}

	s.await(gone)
	s.settle()
}
