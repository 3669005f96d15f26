package ec2

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/power/remote"
)

const (
	// batchSize is the most filter values that EC2 takes in a call.
	batchSize = 200
	pageSize  = 1000
	// maxPages ends a list whose tokens go round in a circle.
	maxPages = 100
)

var states = map[types.InstanceStateName]pb.PowerState{
	types.InstanceStateNamePending:      pb.PowerState_POWER_STATE_RUNNING,
	types.InstanceStateNameRunning:      pb.PowerState_POWER_STATE_RUNNING,
	types.InstanceStateNameStopping:     pb.PowerState_POWER_STATE_STOPPING,
	types.InstanceStateNameShuttingDown: pb.PowerState_POWER_STATE_STOPPING,
	types.InstanceStateNameStopped:      pb.PowerState_POWER_STATE_STOPPED,
	types.InstanceStateNameTerminated:   pb.PowerState_POWER_STATE_GONE,
}

// missing is not gone: it is also what a new instance, another region and another account look like.
var missing = power.Reading{State: pb.PowerState_POWER_STATE_UNKNOWN, Missing: true, Detail: "EC2 knows no such instance"}

func readingOf(state *types.InstanceState) power.Reading {
	if state == nil || states[state.Name] == pb.PowerState_POWER_STATE_UNSPECIFIED {
		return power.Reading{State: pb.PowerState_POWER_STATE_UNKNOWN, Detail: "EC2 names a state that is not known here"}
	}

	return power.Reading{State: states[state.Name], Detail: "EC2 says " + string(state.Name)}
}

// addressesOf lists an instance's private and public addresses, of all its interfaces.
func addressesOf(instance types.Instance) []netip.Addr {
	texts := []*string{instance.PrivateIpAddress, instance.PublicIpAddress, instance.Ipv6Address}

	for _, nic := range instance.NetworkInterfaces {
		for _, private := range nic.PrivateIpAddresses {
			if texts = append(texts, private.PrivateIpAddress); private.Association != nil {
				texts = append(texts, private.Association.PublicIp, private.Association.CarrierIp)
			}
		}

		for _, v6 := range nic.Ipv6Addresses {
			texts = append(texts, v6.Ipv6Address)
		}
	}

	var addresses []netip.Addr

	for _, text := range texts {
		if address, err := netip.ParseAddr(aws.ToString(text)); err == nil && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}

	return addresses
}

// Read implements power.Provider.
func (p *Provider) Read(ctx context.Context, ids []string) (map[string]power.Reading, error) {
	return remote.Gather(ctx, ids, func(id string) (string, error) {
		region, _, err := locate(id)

		return region, err
	}, p.readRegion)
}

// readRegion stops at the first failure, since more calls would only add to throttling or to the wait.
func (p *Provider) readRegion(ctx context.Context, region string, ids []string) (map[string]power.Reading, error) {
	readings := make(map[string]power.Reading, len(ids))

	for batch := range slices.Chunk(ids, batchSize) {
		instances := make([]string, len(batch))
		for i, id := range batch {
			_, instances[i], _ = locate(id)
		}

		found, err := p.describe(ctx, region, instances)
		if err != nil {
			return readings, err
		}

		for i, id := range batch {
			reading, ok := found[instances[i]]
			if !ok {
				reading = missing
			}

			readings[id] = reading
		}
	}

	return readings, nil
}

// describe asks by filter, because one unknown ID among InstanceIds fails the whole call.
func (p *Provider) describe(ctx context.Context, region string, instances []string) (map[string]power.Reading, error) {
	found := map[string]power.Reading{}
	input := &sdk.DescribeInstancesInput{
		Filters:    []types.Filter{{Name: aws.String("instance-id"), Values: instances}},
		MaxResults: aws.Int32(pageSize),
	}

	for range maxPages {
		var page *sdk.DescribeInstancesOutput

		err := p.call(ctx, region, "DescribeInstances", func(ctx context.Context, client *api) (err error) {
			// The SDK takes any page with status 200 for an empty list, but EC2's has a reservation set, if an empty one.
			if page, err = client.describe(ctx, input); err == nil && page.Reservations == nil {
				err = &smithy.DeserializationError{}
			}

			return err
		})
		if err != nil {
			return nil, err
		}

		for _, reservation := range page.Reservations {
			for _, instance := range reservation.Instances {
				reading := readingOf(instance.State)
				reading.Addresses = addressesOf(instance)
				found[aws.ToString(instance.InstanceId)] = reading
			}
		}

		// A filtered page can be empty and still have a next.
		if input.NextToken = page.NextToken; aws.ToString(page.NextToken) == "" || len(found) == len(instances) {
			return found, nil
		}
	}

	return nil, errors.New("EC2's list of instances does not end")
}
