package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/siderolabs/gen/xslices"
	"github.com/siderolabs/talos/pkg/machinery/meta"

	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/infra/wipeagent"
	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/lab/story"
	"cleanslate.dev/cleanslate/internal/wipe/event"
)

// atWork is how many machines the bare client calls at once. One that reboots does not count.
const atWork = 32

// bare is a client with no store, no plan and no record. It does to a machine what a teardown does.
type bare struct {
	*fleet

	credentials *tls.Config
	agent       *wipeagent.Agent
	// configs are those that the server has given the machines.
	configs map[string][]byte
	places  chan struct{}
	// unchecked leaves out what the server reads to be sure of a machine, and to know how it is.
	unchecked bool
}

// newBare needs a fleet that is a cluster.
func newBare(f *fleet) (bare, error) {
	b := bare{fleet: f, configs: map[string][]byte{}, places: make(chan struct{}, atWork)}

	for _, m := range f.spec.Machines {
		b.configs[m.UUID] = f.Machine(m.UUID).Config()
	}

	cfg, err := machineconfig.Load(b.configs[f.spec.Machines[0].UUID])
	if err != nil {
		return b, err
	}

	secrets, err := machineconfig.SecretsOf(cfg)
	if err != nil {
		return b, err
	}

	if b.credentials, err = secrets.TalosTLS(); err != nil {
		return b, err
	}

	b.agent, err = wipeagent.NewBuilds(story.Programs).For(lab.DefaultTalos, runtime.GOARCH, nil)

	return b, err
}

// measure also returns the calls that a machine has had.
func (b bare) measure(ctx context.Context) (time.Duration, float64, error) {
	controlPlanes, workers := b.spec.Machines[:b.controlPlanes], b.spec.Machines[b.controlPlanes:]

	if err := errors.Join(each(ctx, 64, b.spec.Machines, b.prepare), b.fill(b.spec.Machines)); err != nil {
		return 0, 0, err
	}

	began, before := time.Now(), b.calls.Load()

	for _, machines := range [][]lab.MachineSpec{workers, controlPlanes} {
		if err := each(ctx, 8*atWork, machines, b.tearDown); err != nil {
			return 0, 0, err
		}
	}

	took, calls := time.Since(began), b.callsSince(before)
	fmt.Printf("  the bare client%s: %.1f s, and %.0f calls a machine\n", map[bool]string{true: " without checks"}[b.unchecked], took.Seconds(), calls)

	return took, calls, b.checkDone(b.spec.Machines)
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

func drivesOf(ctx context.Context, node *talos.Node) (data, system disk.Drives, err error) {
	disks, err := node.Disks(ctx)
	drives := disk.Group(disks)

	return xslices.Filter(drives.Hardware(), func(d *disk.Drive) bool { return !d.IsSystem() }), drives.SystemPartitions(), err
}

// prepare configures a machine, and brings it the agent, as joining a cluster does. It is not timed.
func (b bare) prepare(ctx context.Context, m lab.MachineSpec) error {
	node, err := await(ctx, m, nil)
	if err != nil {
		return err
	}

	err = node.Apply(ctx, b.configs[m.UUID])
	node.Close()

	if err != nil && !talos.Unanswered(err) {
		return err
	}

	if node, err = await(ctx, m, b.credentials); err != nil {
		return err
	}

	defer node.Close()

	data, _, err := drivesOf(ctx, node)
	if err == nil {
		_, err = b.agent.Scan(ctx, node, data[:1])
	}

	return err
}

func (b bare) tearDown(ctx context.Context, m lab.MachineSpec) error {
	b.places <- struct{}{}
	system, err := b.erase(ctx, m)
	<-b.places

	if err != nil {
		return err
	}

	node, err := await(ctx, m, nil)
	if err != nil {
		return err
	}

	defer node.Close()

	if err = b.read(ctx, node, onReturn...); err != nil {
		return err
	}

	// As in a teardown, the disks are seen to be blank, and each partition to be gone.
	for i := 0; err == nil && i <= len(system); i++ {
		if _, _, err = drivesOf(ctx, node); err == nil && i < len(system) {
			err = node.DropPartition(ctx, system[i].Name())
		}
	}

	return errors.Join(err, b.read(ctx, node, afterReset...))
}

// erase takes a machine up to its reboot, and returns its system volumes.
func (b bare) erase(ctx context.Context, m lab.MachineSpec) (disk.Drives, error) {
	node, err := await(ctx, m, b.credentials)
	if err != nil {
		return nil, err
	}

	defer node.Close()

	ctx, endWatch := context.WithCancel(ctx)
	defer endWatch()

	if err = errors.Join(b.read(ctx, node, beforeRelease...), stopWorkloads(ctx, node), b.read(ctx, node, readConfig)); err != nil {
		return nil, err
	}

	data, system, err := drivesOf(ctx, node)
	if err == nil {
		_, err = node.InUse(ctx, xslices.Map(data, (*disk.Drive).Name)...)
	}

	err = errors.Join(err, b.read(ctx, node, beforeWipe...), b.wipe(ctx, node, data, false), b.read(ctx, node, beforeReset...))
	if err = errors.Join(err, node.WriteMeta(ctx, meta.UserReserved3, "released")); err != nil {
		return nil, err
	}

	for _, partition := range system {
		err = errors.Join(err, b.wipe(ctx, node, disk.Drives{partition}, true))
	}

	if err = errors.Join(err, node.ForgetStateEncryption(ctx)); err != nil {
		return nil, err
	}

	// A machine can go down before its reply is out.
	if err = node.ForceReboot(ctx); talos.Unanswered(err) {
		err = nil
	}

	return system, err
}

func stopWorkloads(ctx context.Context, node *talos.Node) error {
	cfg, err := node.Config(ctx)
	if err != nil {
		return err
	}

	if cfg, err = machineconfig.Quiesce(cfg); err != nil {
		return err
	}

	text, err := machineconfig.Encode(cfg)
	if err == nil {
		err = node.Apply(ctx, text)
	}

	if err == nil {
		_, err = node.Pods(ctx)
	}

	return err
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
