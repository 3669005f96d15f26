package store

import (
	"github.com/cosi-project/runtime/pkg/resource"
	"google.golang.org/protobuf/proto"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
)

// shareRepeated has a new version use the memory of other resources for what it repeats of them. A teardown holds a disk's identity
// six times and its wipe three times, and each copy is work for the garbage collector.
func (x *index) shareRepeated(res resource.Resource) {
	switch typed := res.(type) {
	case *resources.WipeRecord:
		x.shareRecord(typed.TypedSpec().Value.GetRecord())
	case *resources.DiskWipe:
		if spec := typed.TypedSpec().Value; spec != nil {
			spec.Wipe = x.shareWipe(spec.Wipe)
		}
	case *resources.MachineReset:
		x.shareWipes(typed.TypedSpec().Value.GetSystem().GetWipes())
	case *resources.TeardownReport:
		for _, machine := range typed.TypedSpec().Value.GetMachines() {
			x.shareWipes(machine.Wipes)
			x.shareWipes(machine.SystemWipes)
		}
	case *resources.TeardownRequest:
		x.sharePlan(typed.TypedSpec().Value.GetFixed().GetPlan(), nil)
	case *resources.Teardown:
		var fixed *pb.Plan
		if request, ok := x.find(resources.TeardownRequestType, res.Metadata().ID()).(*resources.TeardownRequest); ok {
			fixed = request.TypedSpec().Value.GetFixed().GetPlan()
		}

		x.sharePlan(typed.TypedSpec().Value.GetPlan(), fixed)
	}
}

func (x *index) shareRecord(record *pb.Record) {
	x.shareWipe(record.GetWipe())

	if machine, ok := x.find(resources.MachineType, record.GetWipe().GetMachine()).(*resources.Machine); ok {
		if chassis := machine.TypedSpec().Value.GetChassis(); chassis != nil && proto.Equal(chassis, record.GetChassis()) {
			record.Chassis = chassis
		}
	}
}

func (x *index) shareWipes(wipes []*pb.Wipe) {
	for i, wipe := range wipes {
		wipes[i] = x.shareWipe(wipe)
	}
}

// shareWipe returns the wipe to keep.
func (x *index) shareWipe(wipe *pb.Wipe) *pb.Wipe {
	if wipe == nil {
		return nil
	}

	if record, ok := x.find(resources.WipeRecordType, wipe.Record).(*resources.WipeRecord); ok {
		if signed := record.TypedSpec().Value.GetRecord().GetWipe(); proto.Equal(signed, wipe) {
			return signed
		}
	}

	wipe.Identity = x.shareIdentity(wipe.OwnedDisk, wipe.Identity)

	return wipe
}

func (x *index) sharePlan(plan, fixed *pb.Plan) {
	for i, machine := range plan.GetMachines() {
		if i < len(fixed.GetMachines()) && proto.Equal(fixed.Machines[i], machine) {
			plan.Machines[i] = fixed.Machines[i]

			continue
		}

		for _, disk := range machine.Disks {
			disk.Identity = x.shareIdentity(disk.OwnedDisk, disk.Identity)
		}
	}
}

func (x *index) shareIdentity(ownedDisk resource.ID, identity *pb.DiskIdentity) *pb.DiskIdentity {
	if owned, ok := x.find(resources.OwnedDiskType, ownedDisk).(*resources.OwnedDisk); ok && proto.Equal(owned.TypedSpec().Value.GetIdentity(), identity) {
		return owned.TypedSpec().Value.GetIdentity()
	}

	return identity
}
