package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/lab/story"

	"github.com/cosi-project/runtime/pkg/state"
	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/service/record"
	"cleanslate.dev/cleanslate/internal/state/datadir"
	"cleanslate.dev/cleanslate/internal/state/query"
	"cleanslate.dev/cleanslate/internal/state/store"
)

const recordsPerMachine = 10

func playStart(ctx context.Context) error {
	sockets, err := listenForAll(ctx)
	if err != nil {
		return err
	}

	s := setting{machines: 10_000 / *shrink, controlPlanes: 1, lab: lab.Options{NoKubernetes: true, SkipBytes: true, Listen: sockets.listen}}

	return s.play(ctx, func(ctx context.Context, f *fleet) error {
		fmt.Printf("%d machines, of which ten make the first records\n", f.machines)

		few := *f
		few.machines, few.spec.Machines = 10, f.spec.Machines[:10]

		if err := few.create(ctx); err != nil {
			return err
		}

		if _, err := few.tearDown(ctx); err != nil {
			return err
		}

		return f.measureStart(ctx)
	})
}

// measureStart restarts the server with more records.
func (f *fleet) measureStart(ctx context.Context) error {
	if err := errors.Join(f.api.Close(), f.StopServer()); err != nil {
		return err
	}

	floor, err := addRecords(ctx, f.ServerDir(), f.machines*recordsPerMachine)
	if err != nil {
		return err
	}

	began := time.Now()

	if err = f.StartServer(ctx, f.serverFlags()...); err != nil {
		return err
	}

	if f.api, err = f.Client(); err != nil {
		return err
	}

	find := func(i int) error {
		found, err := f.api.ListRecords(ctx, &pb.ListRecordsRequest{Filter: &pb.RecordFilter{Serial: fmt.Sprint("EARLIER", f.machines*recordsPerMachine-1-i*19)}})
		if err == nil && len(found.Records) == 0 {
			return errors.New("a disk has no record")
		}

		return err
	}

	if err = find(0); err != nil {
		return err
	}

	serving := time.Since(began)

	// Meanwhile the server connects to all machines.
	var finds, empty latencies

	for i := 0; i < 200 && err == nil; i++ {
		time.Sleep(50 * time.Millisecond)

		err = errors.Join(finds.take(func() error { return find(i) }), empty.take(func() error {
			_, err := f.api.GetVersion(ctx, &pb.GetVersionRequest{})

			return err
		}))
	}

	fmt.Printf("  a start with %d records; opening the store alone takes %.1f s\n", f.machines*recordsPerMachine, floor.Seconds())
	fmt.Printf("  a record by its serial: %v; an empty call: %v\n", finds, empty)
	judge("serving after, s", serving.Seconds(), 10)
	judge("a record by its serial, median, ms", finds.percentile(50), 50)

	return err
}

// addRecords signs copies of the records that there are, of other disks, until there are so many. It returns how long the store
// then takes to open.
func addRecords(ctx context.Context, dir datadir.Dir, total int) (time.Duration, error) {
	open := func() (*store.Store, error) {
		return store.OpenFile(ctx, dir.Path(datadir.State), dir.Path(datadir.StateKey))
	}

	signer, err := record.LoadSigner(dir)
	if err != nil {
		return 0, err
	}

	st, err := open()
	if err != nil {
		return 0, err
	}

	view := st.View(state.WrapCore).NoCopy().NoSync()
	known, err := query.List[*resources.WipeRecord](ctx, view)

	for i := len(known); i < total && err == nil; i++ {
		original := known[i%len(known)]
		account := proto.CloneOf(object.Spec(original).Record)
		account.Wipe.Record, account.Wipe.Identity.Serial = record.ID("earlier", fmt.Append(nil, i)), fmt.Sprint("EARLIER", i)

		res := resources.NewWipeRecord(account.Wipe.Record)
		*res.Metadata().Labels() = *original.Metadata().Labels()
		account.Wipe.Machine = story.FleetID(i / recordsPerMachine)
		res.Metadata().Labels().Set(resources.LabelMachine, account.Wipe.Machine)

		_, err = signer.Append(ctx, view, res, account, time.Now())
	}

	if err = errors.Join(err, st.Close()); err != nil {
		return 0, err
	}

	began := time.Now()

	if st, err = open(); err != nil {
		return 0, err
	}

	return time.Since(began), st.Close()
}
