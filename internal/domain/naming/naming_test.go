package naming_test

import (
	"cmp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/naming"
)

const (
	first    = "11111111-aaaa-4000-8000-000000000001"
	sibling  = "11111111-bbbb-4000-8000-000000000002"
	hexStart = "db01cafe-0000-4000-8000-000000000003"
	dead     = "44444444-0000-4000-8000-000000000004"
	reset    = "55555555-0000-4000-8000-000000000005"
	staging  = "66666666-0000-4000-8000-000000000006"
	hexName  = "77777777-0000-4000-8000-000000000007"
	feed     = "feedface-0000-4000-8000-000000000008"
)

var fleet = []*pb.MachineSummary{
	{Id: first, Hostname: "node-1", Cluster: "prod", Addresses: []string{"10.0.0.1:50000"}},
	{Id: sibling, Hostname: "Node-2", Cluster: "prod", Addresses: []string{"[fd00::2]:50000"}},
	{Id: hexStart, Addresses: []string{"10.0.0.3:50000"}},
	{Id: dead, Hostname: "node-2", Cluster: "prod", Owed: true, Addresses: []string{"10.0.0.3:50001"}},
	{Id: reset, Hostname: "talos-abc", FormerHostname: "feedface"},
	{Id: staging, Hostname: "node-1", Cluster: "staging"},
	{Id: hexName, Hostname: "db01cafe", Cluster: "prod"},
	{Id: feed, Hostname: "db02", FormerHostname: "talos-abc"},
}

func TestANameMeansOneMachineOrNone(t *testing.T) {
	for name, c := range map[string]struct {
		text, cluster string
		purpose       naming.Purpose
		want          string
		refusal       error
		listed        []string
	}{
		"a hostname in capitals":               {text: "DB02", want: feed},
		"a UUID in capitals":                   {text: strings.ToUpper(feed), want: feed},
		"the start of a UUID":                  {text: "11111111-A", want: first},
		"an address":                           {text: "10.0.0.1", want: first},
		"an address with its port":             {text: "10.0.0.3:50001", want: dead},
		"an IPv6 address spelt otherwise":      {text: "FD00:0::2", want: sibling},
		"a hostname that another had":          {text: "talos-abc", want: reset},
		"a hostname of two clusters, in one":   {text: "node-1", cluster: "staging", want: staging},
		"a short start, to look":               {text: "4444", purpose: naming.ToRead, want: dead},
		"a hostname of two clusters":           {text: "node-1", refusal: naming.ErrAmbiguous, listed: []string{first, staging}},
		"a dead machine and its replacement":   {text: "node-2", cluster: "prod", refusal: naming.ErrAmbiguous, listed: []string{sibling, dead}},
		"a hostname that starts a UUID":        {text: "db01cafe", refusal: naming.ErrAmbiguous, listed: []string{hexStart, hexName}},
		"a start of two UUIDs":                 {text: "11111111", refusal: naming.ErrAmbiguous, listed: []string{first, sibling}},
		"an address of two machines":           {text: "10.0.0.3", refusal: naming.ErrAmbiguous, listed: []string{hexStart, dead}},
		"a lost hostname that starts a UUID":   {text: "feedface", refusal: naming.ErrNotFound, listed: []string{reset}},
		"a typo that starts a UUID":            {text: "db01", refusal: naming.ErrNotFound, listed: []string{hexStart}},
		"a typo":                               {text: "node-3", refusal: naming.ErrNotFound},
		"the start of a hostname":              {text: "talos", refusal: naming.ErrNotFound},
		"the start of an address":              {text: "10.0.0", refusal: naming.ErrNotFound},
		"nothing, though one has no hostname":  {refusal: naming.ErrNotFound},
		"too short a start, even only to look": {text: "444", purpose: naming.ToRead, refusal: naming.ErrNotFound},
	} {
		t.Run(name, func(t *testing.T) {
			id, err := naming.Resolve(fleet, c.text, c.cluster, cmp.Or(c.purpose, naming.ToChange))
			require.ErrorIs(t, err, c.refusal)
			assert.Equal(t, c.want, id)

			for _, candidate := range c.listed {
				assert.ErrorContains(t, err, candidate)
			}
		})
	}
}

func TestAMachineIsShownByANameThatMeansNoOther(t *testing.T) {
	names := naming.NamesOf(fleet)

	assert.Equal(t, naming.Names{
		first: "node-1 (11111111-aaaa)", sibling: "Node-2 (11111111-bbbb)", hexStart: "db01cafe", dead: "node-2 (44444444)",
		reset: "talos-abc", staging: "node-1 (66666666)", hexName: "db01cafe (77777777)", feed: "db02",
	}, names)

	assert.Equal(t, "db02.data.0", names.Disk(feed+".data.0"))
	assert.Equal(t, "44444444.data.0", names.Disk(dead+".data.0"))
	assert.Equal(t, "no answer from machine db02, talos-abc", names.In("no answer from machine "+feed+", "+reset))

	for _, kept := range []string{"report prod --machine " + feed, "the instance openstack:///" + feed, "no key from the UUID " + feed} {
		assert.Equal(t, kept, names.In(kept))
	}
}

func TestAClusterKnowsAResetMachineByItsOldHostname(t *testing.T) {
	machine := &pb.MachineSpec{Hostname: "talos-abc", LastMembership: &pb.LastMembership{Incarnation: "prod-1", Hostname: "node-1"}}

	assert.Equal(t, "node-1", naming.Hostname(machine, "prod-1"))
	assert.Equal(t, "talos-abc", naming.Hostname(machine, "prod-2"))
	assert.Equal(t, "node-1", naming.Identify(first, machine, "").FormerHostname)

	for text, want := range map[string]bool{"NODE-1": true, "talos-abc": true, "1111": true, first: true, "node-2": false, "": false} {
		assert.Equal(t, want, naming.MayMean(first, machine, text), text)
	}
}

func TestAHostnameThatCouldMisleadIsNotUsed(t *testing.T) {
	for _, hostname := range []string{sibling, "a\nb", "--yes", "node-1 (11111111)", "a\x1b[2J"} {
		assert.Empty(t, naming.Hostname(&pb.MachineSpec{Hostname: hostname}, ""), hostname)
	}
}

func TestAnAddressThatAMachineHasGivenUpDoesNotNameIt(t *testing.T) {
	for mode, want := range map[pb.MachineMode][]string{
		pb.MachineMode_MACHINE_MODE_CONFIGURED:  {"static:1"},
		pb.MachineMode_MACHINE_MODE_MAINTENANCE: {"leased:1"},
		pb.MachineMode_MACHINE_MODE_UNREACHABLE: {"static:1", "leased:1"},
	} {
		machine := &pb.MachineSpec{Mode: mode, MaintenanceAddress: "leased:1", ConfiguredAddress: "static:1"}
		assert.Equal(t, want, naming.Identify(first, machine, "prod-1").Addresses, mode)
	}
}

func TestADisksIDIsPartedAfterItsMachine(t *testing.T) {
	for id, want := range map[string]string{first + ".data.0": first, "node-1.data.0": "node-1", "10.0.0.1.data.0": "10.0.0.1", "data.0": ""} {
		machine, _, _ := naming.SplitDisk(id)
		assert.Equal(t, want, machine, id)
	}
}
