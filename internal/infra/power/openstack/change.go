package openstack

import (
	"context"
	"errors"
	"fmt"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"cleanslate.dev/cleanslate/internal/infra/power"
)

type action int

const (
	nothing action = iota
	start
	unshelve
	stop
	remove
	purge
)

// Start implements power.Provider.
func (p *Provider) Start(ctx context.Context, id string) error {
	return p.change(ctx, id, "start the server", toStart)
}

// Stop implements power.Provider. Nova's API has one stop, which cuts the power by itself once the guest's time is up.
func (p *Provider) Stop(ctx context.Context, id string, force bool) error {
	if force {
		return power.ErrCannotForce
	}

	return p.change(ctx, id, "stop the server", toStop)
}

// Delete implements power.Provider. In a cloud that deletes softly, it takes a second call to make the server go.
func (p *Provider) Delete(ctx context.Context, id string) error {
	return p.change(ctx, id, "delete the server", toDelete)
}

func toStart(s server) (action, error) {
	reading := s.reading()

	switch {
	case s.Task == "" && (s.Status == "PAUSED" || s.Status == "SUSPENDED"):
		return nothing, fmt.Errorf("%s: unpause or resume the server", reading.Detail)
	case reading.State == power.Running:
		return nothing, nil
	case reading.State == power.Gone:
		return nothing, errors.New(reading.Detail)
	case s.Status == "SOFT_DELETED":
		// Somebody meant it to go, and only they can take that back.
		return nothing, fmt.Errorf("%s: bring it back with `openstack server restore`, or delete it for good", reading.Detail)
	case s.Status == "SHELVED" || s.Status == "SHELVED_OFFLOADED":
		return unshelve, nil
	}

	return start, nil
}

func toStop(s server) (action, error) {
	// A guest that has halted reads as stopping, but without a task nothing shows that Nova is stopping its server.
	if state := s.reading().State; state == power.Stopping && s.Task != "" || state == power.Stopped || state == power.Gone {
		return nothing, nil
	}

	return stop, nil
}

func toDelete(s server) (action, error) {
	switch {
	case s.reading().State == power.Gone || s.Task == "deleting" || s.Task == "soft-deleting":
		return nothing, nil
	case s.Status == "SOFT_DELETED":
		// It would otherwise keep its disks until the cloud reclaims it, which can be days away.
		return purge, nil
	}

	return remove, nil
}

// change reads first, because the call depends on the status and Nova refuses one that is repeated.
func (p *Provider) change(ctx context.Context, id, what string, decide func(server) (action, error)) error {
	name, uuid, err := locate(id)
	if err != nil {
		return err
	}

	r, err := p.region(ctx, name)
	if err != nil {
		return err
	}

	s, err := r.show(ctx, uuid)
	if err != nil {
		return err
	}

	next, err := decide(s)
	if next == nothing {
		return err
	}

	refusal := r.call(ctx, what, func(ctx context.Context) error { return next.do(ctx, r.client, uuid) })
	if refusal == nil {
		return nil
	}

	// Somebody else may have asked for the same in between.
	if s, err = r.show(ctx, uuid); err != nil {
		return refusal
	}

	if next, err = decide(s); next == nothing {
		return err
	}

	return fmt.Errorf("%w (%s)", refusal, s.reading().Detail)
}

func (a action) do(ctx context.Context, client *gophercloud.ServiceClient, uuid string) error {
	switch a {
	case start:
		return servers.Start(ctx, client, uuid).ExtractErr()
	case unshelve:
		return servers.Unshelve(ctx, client, uuid, servers.UnshelveOpts{}).ExtractErr()
	case stop:
		return servers.Stop(ctx, client, uuid).ExtractErr()
	case remove:
		return servers.Delete(ctx, client, uuid).ExtractErr()
	case purge:
		return servers.ForceDelete(ctx, client, uuid).ExtractErr()
	default:
		return nil
	}
}
