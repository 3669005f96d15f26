//go:build linux

// Package stack finds the device-mapper and md devices that are stacked on disks, and takes them down.
package stack

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cleanslate.dev/cleanslate/internal/wipe/fault"
	"cleanslate.dev/cleanslate/internal/wipe/host"
)

// Layer is one stacked device.
type Layer struct {
	host.Block

	host *host.Host
	// mapped is the device-mapper name. An md array has none.
	mapped string
}

// String is the name that an operator knows the device by.
func (l Layer) String() string { return cmp.Or(l.mapped, l.Name) }

// IsVolume says whether LVM made the device.
func (l Layer) IsVolume() bool { return strings.HasPrefix(l.Attr("dm/uuid"), "LVM-") }

// Stack is every layer that is connected to a disk, each before those that it stands on.
type Stack []Layer

// On returns the stack on the paths to a disk. It fails if the stack also stands on a device that is not among those given.
func On(h *host.Host, paths, given []host.Block) (Stack, error) {
	w := walk{host: h, given: given, seen: map[host.Block]bool{}}

	for _, path := range paths {
		if err := w.above(path); err != nil {
			return nil, err
		}
	}

	// Looking beneath a layer may add more layers, which are then looked beneath in their turn.
	for i := 0; i < len(w.stack); i++ {
		if err := w.beneath(w.stack[i]); err != nil {
			return nil, err
		}
	}

	return w.stack, nil
}

type walk struct {
	host  *host.Host
	given []host.Block
	seen  map[host.Block]bool
	stack Stack
}

func (w *walk) above(device host.Block) error {
	for _, part := range device.WithPartitions() {
		for _, holder := range part.Holders() {
			if !stacked(holder) {
				return fault.Busy("%s is held by %s, which is neither device-mapper nor md; stop that, or reboot", part.Name, holder.Name)
			}

			if err := w.add(holder); err != nil {
				return err
			}
		}
	}

	return nil
}

func (w *walk) add(device host.Block) error {
	if w.seen[device] {
		return nil
	}

	w.seen[device] = true
	layer := Layer{Block: device, host: w.host, mapped: device.Attr("dm/name")}

	if slices.ContainsFunc(w.given, func(g host.Block) bool { return g.Disk() == device }) {
		return fmt.Errorf("%s is stacked on it and was given too; give only one of them", layer)
	}

	if err := w.above(device); err != nil {
		return err
	}

	w.stack = append(w.stack, layer)

	return nil
}

func (w *walk) beneath(layer Layer) error {
	var outside []string

	for _, member := range layer.Members() {
		switch {
		case slices.Contains(w.given, member), slices.Contains(w.given, member.Disk()):
		case stacked(member.Disk()):
			if err := w.add(member.Disk()); err != nil {
				return err
			}
		default:
			outside = append(outside, member.Node())
		}
	}

	if len(outside) > 0 {
		return fault.Shared("%s, in the stack on it, extends onto %s; give all members together, or take the stack apart first",
			layer, strings.Join(outside, " and "))
	}

	return nil
}

func stacked(device host.Block) bool {
	return device.Attr("dm/name") != "" || device.Attr("md/array_state") != ""
}
