package provision

import (
	"context"
	"slices"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/binding"
	"cleanslate.dev/cleanslate/internal/domain/clusterspec"
	"cleanslate.dev/cleanslate/internal/domain/disk"
	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
	"cleanslate.dev/cleanslate/internal/domain/wait"
	"cleanslate.dev/cleanslate/internal/infra/talos"
	"cleanslate.dev/cleanslate/internal/infra/wipeagent"
)

// survey reads the disks from the machine itself, since the stored ones may be from before a reboot. If the machine
// can run cleanslate-wipe, it scans those that Talos takes for blank and that are about to be bound.
type survey struct {
	*job.Job
	agents  *wipeagent.Builds
	machine *pb.MachineSpec
	// state is what is bound. Its scans are brought up to date.
	state binding.State
	// reuse is set while the declarations are those of the last survey, so that a disk is not scanned again unless it has changed.
	reuse bool
	// refused is set once the machine has refused the scan, or would refuse a wipe.
	refused bool
}

func (s *survey) run(ctx context.Context, declared *clusterspec.Member) (binding.Request, error) {
	entries, err := declared.Entries()
	request := binding.Request{Machine: s.ID, Entries: entries, Sighting: s.machine.GetSighting(), Found: map[string]string{}}

	if err != nil {
		return request, err
	}

	if request.Config, err = machineconfig.Preview(declared.Inputs(clusterspec.NoEndpoint)); err != nil {
		return request, wait.ConfigInvalid.Because(err)
	}

	node, _, err := job.Dial(ctx, s.Job, s.ID)
	if err != nil {
		return request, err
	}
	defer node.Close()

	disks, err := node.Disks(ctx)
	if err != nil {
		return request, err
	}

	tag, arch, err := node.Version(ctx)
	if err != nil {
		return request, err
	}

	if node.Configured {
		if request.Boot, err = node.BootID(ctx); err != nil {
			return request, err
		}
	}

	agent, obstacle := s.agents.For(tag, arch, s.machine.GetAgent())
	request.Drives, request.Scannable = disk.Group(disks), obstacle == nil

	unscanned, err := toScan(s.state, request)

	switch {
	case err != nil:
		return request, err
	case len(unscanned) == 0:
		return s.withEarlierScans(request), nil
	case node.Configured:
		err = s.scan(ctx, node, agent, tag, request.Boot, unscanned, request.Found)
		request.Scannable = !s.refused

		return s.withEarlierScans(request), err
	case s.state.Member:
		return request, wait.ScanPending
	default:
		return request, nil
	}
}

// withEarlierScans keeps what was once found on a disk from being forgotten when the machine can no longer scan it.
func (s *survey) withEarlierScans(request binding.Request) binding.Request {
	if !request.Scannable {
		request.Found = s.state.Found(request.Drives)
	}

	return request
}

func toScan(state binding.State, request binding.Request) (disk.Drives, error) {
	var drives disk.Drives

	trial := binding.Bind(state, request)

	for _, id := range trial.Provisional() {
		drive, err := request.Drives.Resolve(trial.Owned[id].Identity)
		if err != nil {
			return nil, err
		}

		drives = append(drives, drive)
	}

	return drives, nil
}

// scan notes in found what is on each drive, by its kernel name.
func (s *survey) scan(ctx context.Context, node *talos.Node, agent *wipeagent.Agent, talosVersion, boot string, drives disk.Drives, found map[string]string) error {
	drives = slices.DeleteFunc(drives, func(drive *disk.Drive) bool {
		last := s.state.Scan(drive)
		if s.reuse && last.GetBootId() == boot && last.Generation == drive.Generation() {
			found[drive.Name()] = last.Found
		}

		return found[drive.Name()] != ""
	})
	if len(drives) == 0 {
		return nil
	}

	scanned, err := agent.Scan(ctx, node, drives)

	check := wipeagent.Outcome(boot, talosVersion, err)
	if check.Failure != "" {
		return wait.ScanFailed.Because(err)
	}

	if err = job.Change(ctx, s.Job, resources.NewMachine, s.ID, func(m *pb.MachineSpec) { m.Agent = check }); err != nil {
		return err
	}

	s.refused = check.Refusal != ""

	for _, drive := range drives {
		if _, read := scanned[drive.Name()]; !read {
			continue
		}

		s.state.Scans = slices.DeleteFunc(s.state.Scans, func(last *pb.DiskScan) bool { return drive.Is(last.Identity) })

		if found[drive.Name()] = scanned[drive.Name()]; scanned[drive.Name()] != "" {
			s.state.Scans = append(s.state.Scans, &pb.DiskScan{Identity: drive.Identity, Found: scanned[drive.Name()], BootId: boot, Generation: drive.Generation()})
		}
	}

	return nil
}
