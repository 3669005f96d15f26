package ec2

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"cleanslate.dev/cleanslate/api/pb"
)

// Start implements power.Provider.
func (p *Provider) Start(ctx context.Context, id string) error {
	return p.change(ctx, id, "StartInstances", func(ctx context.Context, client *api, instances []string) error {
		_, err := client.start(ctx, &sdk.StartInstancesInput{InstanceIds: instances})

		return err
	}, pb.PowerState_POWER_STATE_RUNNING)
}

// Stop implements power.Provider.
func (p *Provider) Stop(ctx context.Context, id string, force bool) error {
	return p.change(ctx, id, "StopInstances", func(ctx context.Context, client *api, instances []string) error {
		input := &sdk.StopInstancesInput{InstanceIds: instances}
		if force {
			// Force alone would first wait for the guest once more.
			input.Force, input.SkipOsShutdown = aws.Bool(true), aws.Bool(true)
		}

		_, err := client.stop(ctx, input)

		return err
	}, pb.PowerState_POWER_STATE_STOPPING, pb.PowerState_POWER_STATE_STOPPED, pb.PowerState_POWER_STATE_GONE)
}

// Delete implements power.Provider. An instance that EC2 does not know is an error, since it may yet be running.
func (p *Provider) Delete(ctx context.Context, id string) error {
	return p.change(ctx, id, "TerminateInstances", func(ctx context.Context, client *api, instances []string) error {
		_, err := client.terminate(ctx, &sdk.TerminateInstancesInput{InstanceIds: instances})

		return err
	}, pb.PowerState_POWER_STATE_GONE)
}

// SurvivesHalt implements power.Provider.
func (p *Provider) SurvivesHalt(ctx context.Context, id string) (survives bool, err error) {
	err = p.change(ctx, id, "DescribeInstanceAttribute", func(ctx context.Context, client *api, instances []string) error {
		out, err := client.describeAttribute(ctx, &sdk.DescribeInstanceAttributeInput{
			InstanceId: &instances[0], Attribute: types.InstanceAttributeNameInstanceInitiatedShutdownBehavior,
		})
		if err == nil && out.InstanceInitiatedShutdownBehavior != nil {
			survives = aws.ToString(out.InstanceInitiatedShutdownBehavior.Value) == string(types.ShutdownBehaviorStop)
		}

		return err
	})

	return survives, err
}

// change acts first and reads only after a refusal, because a reading can lag behind the instance.
func (p *Provider) change(
	ctx context.Context, id, action string, do func(context.Context, *api, []string) error, enough ...pb.PowerState,
) error {
	region, instance, err := locate(id)
	if err != nil {
		return err
	}

	refusal := p.call(ctx, region, action, func(ctx context.Context, client *api) error {
		return do(ctx, client, []string{instance})
	})
	if !errors.Is(refusal, errWrongState) {
		return refusal
	}

	readings, err := p.readRegion(ctx, region, []string{id})
	if err != nil {
		return err
	}

	if slices.Contains(enough, readings[id].State) {
		return nil
	}

	return fmt.Errorf("%w: %s", refusal, readings[id].Detail)
}
