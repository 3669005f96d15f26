package power_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/infra/power"
)

func TestWhoseWordCounts(t *testing.T) {
	var (
		running, stopped, gone = power.Reading{State: power.Running}, power.Reading{State: power.Stopped}, power.Reading{State: power.Gone}
		failed                 = power.Reading{State: power.Unknown}
		notInEC2, notInNova    = power.Reading{State: power.Unknown, Missing: true}, power.Reading{State: power.Gone, Missing: true}
	)

	for name, c := range map[string]struct {
		readings          []power.Reading
		confirmed, want   pb.PowerState
		answers, declared bool
	}{
		"an answer outweighs all":                     {answers: true, readings: []power.Reading{gone}, confirmed: power.Gone, want: power.Running},
		"silence alone says nothing":                  {want: power.Unknown},
		"a failure does not keep an earlier reading":  {readings: []power.Reading{stopped, failed}, want: power.Unknown},
		"an instance that EC2 has lost is not gone":   {readings: []power.Reading{running, notInEC2}, want: power.Unknown},
		"a terminated one stays gone":                 {readings: []power.Reading{gone, notInEC2}, want: power.Gone},
		"a 404 for a server never seen may be a typo": {readings: []power.Reading{notInNova, notInNova}, want: power.Unknown},
		"a 404 for one that was seen is gone":         {readings: []power.Reading{running, notInNova}, want: power.Gone},
		"a declared ID may be another's":              {declared: true, readings: []power.Reading{running, gone}, want: power.Unknown},
		"an operator fills in for a provider":         {readings: []power.Reading{failed}, confirmed: power.Stopped, want: power.Stopped},
		"but not against it":                          {readings: []power.Reading{stopped}, confirmed: power.Gone, want: power.Stopped},
		"and not after a start":                       {readings: []power.Reading{running, failed}, confirmed: power.Stopped, want: power.Unknown},
	} {
		m := &pb.MachineSpec{Mode: pb.MachineMode_MACHINE_MODE_UNREACHABLE, ProviderId: "aws:///i-12345678", OwnProviderId: !c.declared}
		if c.answers {
			m.Mode = pb.MachineMode_MACHINE_MODE_CONFIGURED
		}

		if c.confirmed != 0 {
			m.Confirmed = &pb.Power{State: c.confirmed}
		}

		power.Judge(m)

		for _, reading := range c.readings {
			power.Note("", m, reading)
		}

		assert.Equal(t, c.want, m.Power.State, name)
	}
}
