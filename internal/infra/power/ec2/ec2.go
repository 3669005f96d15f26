// Package ec2 is the power provider for Amazon EC2.
package ec2

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/config"
	sdk "github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/smithy-go/logging"

	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/power/remote"
)

// Every kind of zone starts with its region: us-east-1a, us-west-2-lax-1a, us-east-1-wl1-bos-wlz-1.
var regionOfZone = regexp.MustCompile(`^[a-z]+(?:-[a-z]+)+-[0-9]+`)

// Options are all optional.
type Options struct {
	// Config replaces the SDK's search of the environment, the shared files and the instance's role.
	Config *aws.Config
	// Timeout bounds each call with its retry.
	Timeout time.Duration
}

// Provider is a power.Provider.
type Provider struct {
	clients *remote.Clients[*api]
	options Options
}

type operation[In, Out any] = func(context.Context, *In, ...func(*sdk.Options)) (*Out, error)

// api is the calls that are made in one region. If it held the SDK's client, the linker would keep all of EC2's other calls
// too, which are a third of the program.
type api struct {
	describe          operation[sdk.DescribeInstancesInput, sdk.DescribeInstancesOutput]
	describeAttribute operation[sdk.DescribeInstanceAttributeInput, sdk.DescribeInstanceAttributeOutput]
	start             operation[sdk.StartInstancesInput, sdk.StartInstancesOutput]
	stop              operation[sdk.StopInstancesInput, sdk.StopInstancesOutput]
	terminate         operation[sdk.TerminateInstancesInput, sdk.TerminateInstancesOutput]
	region            string
}

// New looks for no credentials yet.
func New(options Options) *Provider {
	options.Timeout = cmp.Or(options.Timeout, 15*time.Second)

	p := &Provider{options: options}
	p.clients = remote.NewClients(options.Timeout, p.connect)

	return p
}

// locate returns an empty region for the configured one.
func locate(text string) (region, instance string, err error) {
	id, err := power.SplitID(text)
	if err == nil && id.Scheme != power.AWS {
		err = fmt.Errorf("%s is not an EC2 instance", id)
	}

	return regionOfZone.FindString(id.Place), id.Instance, err
}

// connect drops the SDK's errors, which quote configuration files and what a credential process printed.
func (p *Provider) connect(ctx context.Context, region string) (*api, error) {
	cfg, err := p.load(ctx, region)
	if err != nil {
		return nil, errors.New("the AWS configuration does not load: check AWS_PROFILE and the server's AWS config files")
	}

	if cfg.Region = cmp.Or(region, cfg.Region); cfg.Region == "" {
		return nil, errors.New("EC2 needs a region: put the zone in the provider ID, or set AWS_REGION for the server")
	}

	if cfg.Credentials == nil {
		return nil, errNoCredentials
	}

	if _, err = cfg.Credentials.Retrieve(ctx); err != nil {
		return nil, errNoCredentials
	}

	c := sdk.NewFromConfig(cfg, func(o *sdk.Options) {
		o.HTTPClient = plainBodies{o.HTTPClient}

		// One quick retry hides a stale connection. Longer waits are the caller's, who sees all rounds.
		o.Retryer = retry.NewStandard(func(o *retry.StandardOptions) {
			o.MaxAttempts, o.MaxBackoff, o.RateLimiter = 2, 200*time.Millisecond, ratelimit.None
		})
	})

	return &api{
		region: cfg.Region, describe: c.DescribeInstances, describeAttribute: c.DescribeInstanceAttribute,
		start: c.StartInstances, stop: c.StopInstances, terminate: c.TerminateInstances,
	}, nil
}

func (p *Provider) load(ctx context.Context, region string) (aws.Config, error) {
	if p.options.Config != nil {
		return p.options.Config.Copy(), nil
	}

	// The region is given here too, since a role is assumed through that region's STS.
	return config.LoadDefaultConfig(ctx, config.WithRegion(region), config.WithLogger(logging.Nop{}))
}

// call makes one call in a region, and returns an error that is fit to show.
func (p *Provider) call(ctx context.Context, region, action string, do func(context.Context, *api) error) error {
	client, err := p.clients.Get(ctx, region)
	if err != nil {
		if err := remote.Unanswered("EC2", err); err != nil {
			return err
		}

		return err
	}

	ctx, cancel := context.WithTimeout(ctx, p.options.Timeout)
	defer cancel()

	if err = do(ctx, client); err == nil {
		return nil
	}

	if badCredentials(err) {
		p.clients.Forget(region)
	}

	return explain(client.region, action, err)
}
