//go:build simulation

package simulation

import (
	"slices"
	"time"

	"github.com/cosi-project/runtime/pkg/resource"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/resources"
)

// outlive are the types of which a deleted cluster may leave anything.
var outlive = []resource.Type{
	resources.MachineType, resources.TeardownReportType, resources.WipeRecordType, resources.AuditEntryType, resources.WipeRequestType,
	omni.LinkType, omni.MachineStatusType,
}

// leftBehind returns the resources that should go, now that no cluster and no request is left.
func (s *schedule) leftBehind() (left []string) {
	for _, res := range s.durable() {
		if !slices.Contains(outlive, res.Metadata().Type()) {
			left = append(left, res.Metadata().Type()+" "+res.Metadata().ID())
		}
	}

	return left
}

// checkSettled is for when all that was asked for has ended: each such disk is blank and has one record for each wipe, and no machine a configuration.
func (s *schedule) checkSettled() {
	s.audit()

	var sequence []uint64

	records := map[*disk]int{}

	for _, res := range s.durable(resources.WipeRecordType) {
		record := res.(*resources.WipeRecord).TypedSpec().Value.Record
		sequence = append(sequence, record.Sequence)

		if d := s.diskOf(record.Wipe); d != nil && record.Signed.AsTime().After(d.filled()) && !record.Signed.AsTime().Before(d.rebound) && (record.Wipe.Finished != nil || d.removed) {
			records[d]++
		}
	}

	if slices.Sort(sequence); len(sequence) > 0 && (len(slices.Compact(slices.Clone(sequence))) != len(sequence) || sequence[len(sequence)-1] != uint64(len(sequence))) {
		s.violate("the chain of records has a gap or a fork: %v", sequence)
	}

	for _, m := range s.machines {
		s.inspect(m)

		for _, d := range m.disks {
			switch {
			case !d.asked || !d.due:
			case d.removed && records[d] == 0:
				s.violate(falseDone+"%v was taken out, and has no record", d)
			case !d.removed && (!d.wasBlank(time.Now()) || records[d] == 0 || records[d] > 1+d.rebinds):
				s.violate(falseDone+"all has ended, and %v has %d records; blank: %t", d, records[d], d.wasBlank(time.Now()))
			}

			d.asked, d.due = false, d.due && !d.asked
		}

		if s.hasConfig(m) && !m.writtenOff {
			s.violate(falseDone+"all has ended, and %v has a configuration", m)
		}

		m.mayReset = false
	}
}
