package power_test

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/infra/power"
)

const (
	machineUUID = "abcdef00-0000-4000-8000-000000000001"
	onEC2       = "aws:///i-12345678"
)

func at(state pb.PowerState, address string) power.Reading {
	return power.Reading{State: state, Addresses: []netip.Addr{netip.MustParseAddr("192.0.2.200"), netip.MustParseAddr(address)}}
}

func TestWhatProvesAProviderIDAndWhatContradictsIt(t *testing.T) {
	running := power.Reading{State: power.Running}

	for name, c := range map[string]struct {
		id, address          string
		reading              power.Reading
		proven, contradicted bool
	}{
		"that it runs":                      {id: onEC2, address: "10.0.0.5:50000", reading: running},
		"its address":                       {id: onEC2, address: "10.0.0.5:50000", reading: at(power.Running, "10.0.0.5"), proven: true},
		"its IPv6 address":                  {id: onEC2, address: "[2001:db8::5]:50000", reading: at(power.Running, "2001:db8::5"), proven: true},
		"another address":                   {id: onEC2, address: "10.0.0.5:50000", reading: at(power.Running, "10.0.0.6"), contradicted: true},
		"a host name":                       {id: onEC2, address: "node-1:50000", reading: at(power.Running, "10.0.0.5")},
		"its UUID on OpenStack":             {id: "openstack:///" + machineUUID, reading: running, proven: true},
		"its UUID in a region without it":   {id: "openstack://other/" + machineUUID, reading: power.Reading{State: power.Gone, Missing: true}},
		"another server that has no answer": {id: "openstack:///abcdef00-0000-4000-8000-000000000002", reading: power.Reading{State: power.Unknown}, contradicted: true},
	} {
		proven, err := power.Prove(c.id, c.reading, machineUUID, c.address)

		assert.Equal(t, c.proven, proven, name)
		assert.Equal(t, c.contradicted, err != nil, name)
	}
}

func TestAnInstanceThatWasOnlySeenRunningMustStillBeProven(t *testing.T) {
	for name, c := range map[string]struct {
		reading power.Reading
		want    pb.PowerState
		seen    bool
	}{
		"it has the machine's address":             {seen: true, reading: at(power.Stopped, "10.0.0.5"), want: power.Stopped},
		"it has another":                           {seen: true, reading: at(power.Stopped, "10.0.0.6"), want: power.Unknown},
		"it has none":                              {seen: true, reading: power.Reading{State: power.Gone}, want: power.Unknown},
		"it may have got the address only by then": {reading: at(power.Stopped, "10.0.0.5"), want: power.Unknown},
	} {
		m := &pb.MachineSpec{Mode: pb.MachineMode_MACHINE_MODE_UNREACHABLE, ConfiguredAddress: "10.0.0.5:50000", ProviderId: onEC2, InstanceSeen: c.seen}
		assert.False(t, power.Proven(m), name)

		power.Note(machineUUID, m, c.reading)

		assert.Equal(t, c.want, m.Power.State, name)
		assert.Equal(t, c.want != power.Unknown, power.Proven(m), name)
	}
}
