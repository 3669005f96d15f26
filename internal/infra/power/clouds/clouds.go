// Package clouds joins all providers into one.
package clouds

import (
	"context"

	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/power/ec2"
	"cleanslate.dev/cleanslate/internal/infra/power/openstack"
	"cleanslate.dev/cleanslate/internal/infra/power/remote"
)

// New returns a provider that hands each ID to the cloud that its scheme names. A cloud's configuration and
// credentials are first looked for when it is handed an ID, and again after each failure to find them.
func New() power.Provider {
	return router{power.AWS: ec2.New(ec2.Options{}), power.OpenStack: openstack.New(openstack.Options{})}
}

// router has a provider for each scheme that power.SplitID accepts.
type router map[string]power.Provider

func schemeOf(text string) (string, error) {
	id, err := power.SplitID(text)

	return id.Scheme, err
}

func (r router) Read(ctx context.Context, ids []string) (map[string]power.Reading, error) {
	return remote.Gather(ctx, ids, schemeOf, func(ctx context.Context, scheme string, ids []string) (map[string]power.Reading, error) {
		return r[scheme].Read(ctx, ids)
	})
}

func (r router) Start(ctx context.Context, id string) error {
	return r.route(id, func(p power.Provider) error { return p.Start(ctx, id) })
}

func (r router) Stop(ctx context.Context, id string, force bool) error {
	return r.route(id, func(p power.Provider) error { return p.Stop(ctx, id, force) })
}

func (r router) Delete(ctx context.Context, id string) error {
	return r.route(id, func(p power.Provider) error { return p.Delete(ctx, id) })
}

func (r router) SurvivesHalt(ctx context.Context, id string) (survives bool, err error) {
	err = r.route(id, func(p power.Provider) (err error) {
		survives, err = p.SurvivesHalt(ctx, id)

		return err
	})

	return survives, err
}

func (r router) route(id string, do func(power.Provider) error) error {
	scheme, err := schemeOf(id)
	if err != nil {
		return err
	}

	return do(r[scheme])
}
