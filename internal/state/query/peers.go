package query

import (
	"context"
	"fmt"
	"slices"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/binding"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/state/store"
)

// Peers finds the other machines that see or own some drives of a machine. It reads only those.
func Peers(ctx context.Context, r Reader, machine string, drives disk.Drives) (binding.Peers, error) {
	peers, r := binding.Peers{}, Latest(r)

	for _, drive := range drives {
		others, err := machinesWith(ctx, r, disk.Drives{drive}.Keys())
		if err != nil {
			return nil, fmt.Errorf("looking for other machines with %s: %w", drive, err)
		}

		for _, other := range slices.DeleteFunc(others, func(id string) bool { return id == machine }) {
			found, err := peersOn(ctx, r, other, drive)
			if err != nil {
				return nil, fmt.Errorf("reading the disks of machine %s: %w", other, err)
			}

			peers[drive.Name()] = append(peers[drive.Name()], found...)
		}
	}

	return peers, nil
}

func machinesWith(ctx context.Context, r Reader, keys []string) ([]string, error) {
	if len(keys) == 0 {
		return nil, nil
	}

	machines, err := List[*resources.Machine](ctx, r, store.WithDisk(keys))
	if err != nil {
		return nil, err
	}

	owned, err := List[*resources.OwnedDisk](ctx, r, store.WithDisk(keys))

	var ids []string

	for _, res := range machines {
		ids = append(ids, res.Metadata().ID())
	}

	for _, res := range owned {
		ids = append(ids, object.Spec(res).Machine)
	}

	return slices.Compact(slices.Sorted(slices.Values(ids))), err
}

// peersOn returns what one other machine has of a drive.
func peersOn(ctx context.Context, r Reader, id string, drive *disk.Drive) ([]binding.Peer, error) {
	machine, err := Lookup(ctx, r, resources.NewMachine, id)
	if err != nil {
		return nil, err
	}

	owned, err := List[*resources.OwnedDisk](ctx, r, OnMachine(id))
	if err != nil {
		return nil, err
	}

	peer, err := placeOfPeer(ctx, r, id)
	if err != nil {
		return nil, err
	}

	theirs := disk.Group(machine.GetDisks()).Hardware()
	owned = slices.DeleteFunc(owned, func(res *resources.OwnedDisk) bool { return object.Spec(res).WrittenOffBy != "" })

	// A disk stays owned while its machine does not show it.
	for _, res := range owned {
		if whole := disk.Whole(object.Spec(res).Identity); !slices.ContainsFunc(theirs, func(d *disk.Drive) bool { return d.Is(whole) }) {
			theirs = append(theirs, &disk.Drive{Identity: whole, Paths: []*pb.Disk{{}}})
		}
	}

	var peers []binding.Peer

	for _, other := range theirs {
		if peer.Drive, peer.Evidence, peer.OwnedDisk = other, drive.IsElsewhere(other), ""; peer.Evidence == disk.NoEvidence {
			continue
		}

		if i := slices.IndexFunc(owned, func(res *resources.OwnedDisk) bool { return other.Is(disk.Whole(object.Spec(res).Identity)) }); i >= 0 {
			peer.OwnedDisk = owned[i].Metadata().ID()
		}

		peers = append(peers, peer)
	}

	return peers, nil
}

func placeOfPeer(ctx context.Context, r Reader, id string) (binding.Peer, error) {
	peer := binding.Peer{Machine: id}

	member, err := Find[*omni.ClusterMachine](ctx, r, id)
	if member == nil {
		return peer, err
	}

	node, err := Find[*omni.MachineSetNode](ctx, r, id)
	peer.Cluster, peer.Leaving = omni.ClusterOf(member), object.IsTearingDown(member) || node == nil || object.IsTearingDown(node)
	peer.ControlPlane = node != nil && omni.IsControlPlane(node)

	return peer, err
}

// SameSerial returns, by machine, the drives of other machines that have a drive's LocalKey.
func SameSerial(ctx context.Context, r Reader, machine string, drive *disk.Drive) (map[string]*pb.DiskIdentity, error) {
	key := disk.LocalKey(drive.Paths[0])
	if key == "" || drive.IsPartition() {
		return nil, nil
	}

	machines, err := Specs(ctx, NoCopy(r), resources.NewMachine, store.WithDisk([]string{key}))
	found := map[string]*pb.DiskIdentity{}

	for id, other := range machines {
		if i := slices.IndexFunc(other.Disks, func(path *pb.Disk) bool { return disk.LocalKey(path) == key }); i >= 0 && id != machine {
			found[id] = disk.IdentityOf(other.Disks[i])
		}
	}

	return found, err
}
