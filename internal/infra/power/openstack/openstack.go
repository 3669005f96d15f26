// Package openstack is the power provider for OpenStack's compute service, Nova.
package openstack

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/power/remote"
)

// Options are all optional.
type Options struct {
	// File replaces OS_CLIENT_CONFIG_FILE and the search for clouds.yaml.
	File string
	// Cloud replaces OS_CLOUD.
	Cloud string
	// Timeout bounds each call.
	Timeout time.Duration
}

// Provider is a power.Provider.
type Provider struct {
	regions *remote.Clients[*region]
	options Options
}

// region is the Nova of one region.
type region struct {
	client *gophercloud.ServiceClient
	// forget has the next call read clouds.yaml and the catalog again.
	forget   func()
	service  string
	unlisted unlisted
	timeout  time.Duration
}

// New reads no file yet.
func New(options Options) *Provider {
	// Nova takes many seconds for a full page of servers.
	options.Timeout = cmp.Or(options.Timeout, 30*time.Second)

	p := &Provider{options: options}
	p.regions = remote.NewClients(options.Timeout, p.connect)

	return p
}

// locate returns an empty region for the configured one.
func locate(text string) (region, uuid string, err error) {
	id, err := power.SplitID(text)
	if err == nil && id.Scheme != power.OpenStack {
		err = fmt.Errorf("%s is not an OpenStack server", id)
	}

	return id.Place, id.Instance, err
}

func (p *Provider) region(ctx context.Context, name string) (*region, error) {
	r, err := p.regions.Get(ctx, name)
	if err != nil {
		if err := remote.Unanswered("OpenStack", err); err != nil {
			return nil, err
		}

		return nil, err
	}

	return r, nil
}

// SurvivesHalt implements power.Provider. Nova never deletes a server for what its guest does.
func (*Provider) SurvivesHalt(context.Context, string) (bool, error) { return true, nil }
