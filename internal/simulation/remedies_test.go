//go:build simulation

package simulation

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/api/pb"
)

// inKubernetes has the steps that a lab without Kubernetes cannot pass.
var inKubernetes = []string{"cordon", "replicas", "drain", "storage", "detach", "replicas-again", "node"}

// attend takes the remedies that the schedule has given the operator a reason for, and no others: any other wait must end by
// itself. It returns an error that lists the waits.
func (s *schedule) attend(ctx context.Context, api *client.Client, state string, tasks []*pb.Task) error {
	for _, task := range tasks {
		if task.Blocker == nil {
			continue
		}

		state += fmt.Sprintf("\n\t%s %s waits for %s", task.Step, task.Machine, task.Blocker.WaitsFor)

		switch m := s.machine(task.Machine); task.Blocker.Reason {
		case "MachineUnreachable":
			s.reachWorker(m)

			if m.cannotBoot() && task.Step != "power-off" {
				s.bootFromISO(m)
			}
		case "StateNotErased":
			s.leaveISO(ctx, api, m)
		case "UpgradeRolledBack":
			s.operator.gaveUp = m.interrupted
		}

		for _, remedy := range task.Remedies {
			if err := s.take(ctx, api, s.machine(task.Machine), remedy); err != nil {
				state += fmt.Sprintf(" (a remedy has failed: %v)", err)
			}
		}
	}

	return errors.New(state)
}

func (s *schedule) take(ctx context.Context, api *client.Client, m *machine, remedy *pb.Remedy) (err error) {
	switch amendment := remedy.AmendTeardown.GetAmendment(); {
	case slices.Contains(inKubernetes, amendment.GetSkip()), amendment.GetResume() && s.operator.restored:
		_, err = api.AmendTeardown(ctx, remedy.AmendTeardown)
	case remedy.PlanTeardown != nil && !s.machine(remedy.PlanTeardown.Machine).member:
		err = startTeardown(ctx, api, remedy.PlanTeardown)
	case remedy.WriteOffDisk != nil && m != nil && m.replacement != nil && remedy.WriteOffDisk.Id == m.ownedDisk("quick"):
		err = s.rebind(ctx, api, m.replacement, &pb.RebindDiskRequest{Id: remedy.WriteOffDisk.Id, Serial: m.replacement.serial})
	case remedy.WriteOffDisk != nil && m != nil && m.quick.removed && strings.Contains(remedy.WriteOffDisk.Id, ".quick."):
		_, err = api.WriteOffDisk(ctx, remedy.WriteOffDisk)
	case remedy.ConfirmPower.GetState() == pb.PowerState_POWER_STATE_STOPPED && m.cannotBoot():
		_, err = api.ConfirmPower(ctx, remedy.ConfirmPower)
	case remedy.AddMachine.GetTakeOver() && m != nil && m.retiring && m.interrupted:
		remedy.AddMachine.Address = m.address
		_, err = api.AddMachine(ctx, remedy.AddMachine)
	case (remedy.AddMachine.GetTakeOver() || remedy.AddMachine.GetTrustBackup()) && s.operator.restored:
		remedy.AddMachine.Address, remedy.AddMachine.TrustBackup = m.address, true
		_, err = api.AddMachine(ctx, remedy.AddMachine)
	}

	return err
}

// cannotBoot tells whether a fault has taken the power of a machine whose retirement had come to its system disk.
func (m *machine) cannotBoot() bool {
	return m != nil && m.retiring && m.interrupted && !m.reserved && !m.IsOn()
}

// reachWorker boots a worker from an ISO that is running, but has no API because its control plane has been reset.
func (s *schedule) reachWorker(m *machine) {
	if m != nil && !m.reserved && bytes.Contains(m.Config(), []byte("type: worker")) && !s.hasControlPlane() {
		s.bootFromISO(m)
	}
}

// leaveISO is for a machine that has returned from an ISO, and is owed only its reset. The server asks for a boot from the system
// disk. A worker whose cluster is gone has no API there, so all that is left is to write it off.
func (s *schedule) leaveISO(ctx context.Context, api *client.Client, m *machine) {
	if m.reserved || !m.InMaintenance() {
		return
	}

	if m.controlPlane || s.hasControlPlane() {
		s.log(m, "boots from its system disk")
		s.must(m.Reboot(false))

		return
	}

	s.cover("a returned worker's reset written off")

	m.writtenOff = true
	_, _ = api.WriteOffDebt(ctx, &pb.WriteOffDebtRequest{Machine: m.uuid}) // if it fails, the wait stays and brings us here again
}

func (s *schedule) hasControlPlane() bool {
	return slices.ContainsFunc(s.machines, func(m *machine) bool { return m.controlPlane && m.Config() != nil })
}
