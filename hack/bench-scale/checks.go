package main

import (
	"context"

	"cleanslate.dev/cleanslate/internal/infra/talos"
)

// check is one thing that the server reads of a machine during a teardown, besides what its acts need.
type check func(context.Context, *talos.Node) error

func reading[T any](read func(*talos.Node, context.Context) (T, error)) check {
	return func(ctx context.Context, node *talos.Node) error {
		_, err := read(node, ctx)

		return err
	}
}

var (
	readUUID   = reading((*talos.Node).Chassis)
	readMark   = reading((*talos.Node).Meta)
	readStage  = reading((*talos.Node).Status)
	readDisks  = reading((*talos.Node).Disks)
	readConfig = reading((*talos.Node).ConfigText)

	// The server has one watch open before the reboot and opens one after it. This one alone costs a machine no more.
	beforeRelease = []check{openWatch, readMark, readStage}
	beforeWipe    = []check{readUUID, readMark, readStage, readDisks}
	beforeReset   = []check{readUUID, readMark, readStage, readDisks, readMark, readMark}
	// The watcher reads all of a machine, and then the reset step checks it.
	onReturn = []check{
		readMark, readDisks, reading((*talos.Node).Installation), readUUID, readStage, readDisks, reading((*talos.Node).Hostname),
		reading((*talos.Node).ProviderID), readMark, readUUID, readMark, readStage,
	}
	afterReset = []check{readDisks, readMark}
)

func openWatch(ctx context.Context, node *talos.Node) error {
	_, err := node.Watch(ctx, func() {})

	return err
}

func (b bare) read(ctx context.Context, node *talos.Node, checks ...check) (err error) {
	for i := 0; !b.unchecked && err == nil && i < len(checks); i++ {
		err = checks[i](ctx, node)
	}

	return err
}
