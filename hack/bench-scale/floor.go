package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/siderolabs/gen/xslices"

	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/infra/wipeagent"
	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/wipe/event"
)

const mostAtOnce = 256

// bare is a client with no store, no plan and no record.
type bare struct {
	credentials *tls.Config
	agent       *wipeagent.Agent
	config      []byte
}

func newBare() (bare, error) {
	var b bare

	secrets, err := machineconfig.NewSecrets(lab.DefaultTalos)
	if err != nil {
		return b, err
	}

	cfg, err := machineconfig.WipeOnly(secrets, lab.DefaultTalos, "1.34.3")
	if err != nil {
		return b, err
	}

	if cfg, err = machineconfig.WithInstallDisk(cfg, "/dev/sda"); err != nil {
		return b, err
	}

	if b.config, err = machineconfig.Encode(cfg); err != nil {
		return b, err
	}

	if b.credentials, err = secrets.TalosTLS(); err != nil {
		return b, err
	}

	b.agent, err = wipeagent.NewBuilds("bin").For(lab.DefaultTalos, runtime.GOARCH, nil)

	return b, err
}

func (s scene) bestFloor(ctx context.Context) (time.Duration, error) {
	b, err := newBare()
	if err != nil {
		return 0, err
	}

	best := time.Duration(0)

	for _, atOnce := range []int{16, 64, mostAtOnce} {
		if err := s.each(ctx, 64, func(m lab.MachineSpec) error { return b.prepare(ctx, m) }); err != nil {
			return 0, err
		}

		if err := s.fill(ctx); err != nil {
			return 0, err
		}

		// The last need not be seen through once it cannot be the best.
		round, cancel := context.WithTimeout(ctx, map[bool]time.Duration{false: time.Hour, true: best}[atOnce == mostAtOnce])
		began := time.Now()
		err = s.each(round, atOnce, func(m lab.MachineSpec) error { return b.tearDown(round, m) })
		took := time.Since(began)

		cancel()

		if atOnce == mostAtOnce && took >= best {
			fmt.Printf("  the floor, %d at once: more than %.1f s\n", atOnce, best.Seconds())

			break
		}

		if err != nil {
			return 0, err
		}

		if err := s.checkWiped(s.spec.Machines); err != nil {
			return 0, err
		}

		fmt.Printf("  the floor, %d at once: %.1f s\n", atOnce, took.Seconds())
		best = min(cmp.Or(best, took), took)
	}

	return best, nil
}

// await connects to a machine once it answers with these credentials or, without any, in maintenance mode.
func await(ctx context.Context, m lab.MachineSpec, credentials *tls.Config) (node *talos.Node, err error) {
	address, err := talos.ParseAddress(m.Address)
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()

	err = poll(ctx, func() bool {
		node, _ = talos.Dial(ctx, m.UUID, []talos.Route{{Address: address, Credentials: credentials}}) // it is tried again

		return node != nil
	})

	return node, err
}

func dataDrives(ctx context.Context, node *talos.Node) (disk.Drives, error) {
	disks, err := node.Disks(ctx)

	return xslices.Filter(disk.Group(disks).Hardware(), func(d *disk.Drive) bool { return !d.IsSystem() }), err
}

// prepare configures a machine, and brings it the agent, as joining a cluster does. It is not timed.
func (b bare) prepare(ctx context.Context, m lab.MachineSpec) error {
	node, err := await(ctx, m, nil)
	if err != nil {
		return err
	}

	err = node.Apply(ctx, b.config)
	node.Close()

	if err != nil && !talos.Unanswered(err) {
		return err
	}

	if node, err = await(ctx, m, b.credentials); err != nil {
		return err
	}

	defer node.Close()

	drives, err := dataDrives(ctx, node)
	if err == nil {
		_, err = b.agent.Scan(ctx, node, drives)
	}

	return err
}

func (b bare) tearDown(ctx context.Context, m lab.MachineSpec) error {
	node, err := await(ctx, m, b.credentials)
	if err != nil {
		return err
	}

	defer node.Close()

	drives, err := dataDrives(ctx, node)
	if err != nil {
		return err
	}

	if err = b.wipe(ctx, node, drives, false); err != nil {
		return err
	}

	disks, err := node.Disks(ctx)
	if err != nil {
		return err
	}

	system := disk.Group(disks).SystemPartitions()

	for _, partition := range system {
		if err = b.wipe(ctx, node, disk.Drives{partition}, true); err != nil {
			return err
		}
	}

	if err = node.ForgetStateEncryption(ctx); err != nil {
		return err
	}

	// A machine can go down before its reply is out.
	if err = node.ForceReboot(ctx); err != nil && !talos.Unanswered(err) {
		return err
	}

	back, err := await(ctx, m, nil)
	if err != nil {
		return err
	}

	defer back.Close()

	for _, partition := range system {
		if err = back.DropPartition(ctx, partition.Name()); err != nil {
			return err
		}
	}

	return nil
}

func (b bare) wipe(ctx context.Context, node *talos.Node, drives disk.Drives, mounted bool) error {
	request := wipeagent.Request{Mounted: mounted, Targets: xslices.Map(drives, func(d *disk.Drive) wipeagent.Target { return wipeagent.Target{Drive: d} })}

	return b.agent.Wipe(ctx, node, request, func(_ int, e event.Event) error {
		if e.Failed != nil {
			return errors.New(e.Failed.Message)
		}

		return nil
	})
}
