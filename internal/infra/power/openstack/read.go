package openstack

import (
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"cleanslate.dev/cleanslate/internal/infra/panics"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/power/remote"
)

const (
	// few servers are looked up one by one, because Nova cannot list by ID and the project may be huge.
	few = 10
	// maxLookups bounds the calls of a round for servers that the list lacks.
	maxLookups = 25
	maxPages   = 50
	atOnce     = 5
)

var errNotNova = errors.New("not an answer of Nova")

// Read implements power.Provider.
func (p *Provider) Read(ctx context.Context, ids []string) (map[string]power.Reading, error) {
	return remote.Gather(ctx, ids, func(id string) (string, error) {
		name, _, err := locate(id)

		return name, err
	}, p.readRegion)
}

func (p *Provider) readRegion(ctx context.Context, name string, ids []string) (map[string]power.Reading, error) {
	r, err := p.region(ctx, name)
	if err != nil {
		return nil, err
	}

	uuids := make([]string, len(ids))
	for i, id := range ids {
		_, uuids[i], _ = locate(id)
	}

	found, err := r.read(ctx, slices.Compact(slices.Sorted(slices.Values(uuids))))
	readings := make(map[string]power.Reading, len(ids))

	for i, id := range ids {
		if reading, ok := found[uuids[i]]; ok {
			readings[id] = reading
		}
	}

	return readings, err
}

func (r *region) read(ctx context.Context, uuids []string) (map[string]power.Reading, error) {
	readings := make(map[string]power.Reading, len(uuids))

	if len(uuids) <= few {
		_, err := r.lookUp(ctx, uuids, readings)

		return readings, err
	}

	// A list leaves out soft-deleted servers, those of other projects and those of a cell that is down.
	lacking, whole, err := r.list(ctx, uuids, readings)
	if err != nil {
		return readings, err
	}

	due, known := r.unlisted.plan(lacking, whole)
	maps.Copy(readings, known)

	found, err := r.lookUp(ctx, due, readings)
	r.unlisted.record(due, found)

	return readings, err
}

// list adds the readings that the project's list has, and tells whether it read that to its end.
func (r *region) list(ctx context.Context, uuids []string, readings map[string]power.Reading) (lacking []string, whole bool, err error) {
	wanted := make(map[string]bool, len(uuids))
	for _, uuid := range uuids {
		wanted[uuid] = true
	}

	query := url.Values{"limit": {"1000"}}

	// After two pages, look-ups are the cheaper way to a rest that they can cover.
	for n := 0; !whole && len(wanted) > 0 && n < maxPages && (n < 2 || len(wanted) > maxLookups); n++ {
		var page struct {
			Servers []server   `json:"servers"`
			Links   []struct{} `json:"servers_links"`
		}

		if err = r.call(ctx, "list servers", func(ctx context.Context) error {
			err := r.get(ctx, r.client.ServiceURL("servers", "detail")+"?"+query.Encode(), &page)
			if err == nil && page.Servers == nil {
				return errNotNova
			}

			return err
		}); err != nil {
			return nil, false, err
		}

		for _, s := range page.Servers {
			if wanted[s.ID] {
				readings[s.ID] = s.reading()
				delete(wanted, s.ID)
			}

			// The link to the next page is not followed: behind a proxy it often names a host that only the proxy knows.
			query.Set("marker", s.ID)
		}

		whole = len(page.Links) == 0 || len(page.Servers) == 0
	}

	return slices.Sorted(maps.Keys(wanted)), whole, nil
}

// lookUp adds a reading for each server, and returns those that Nova answered for.
func (r *region) lookUp(ctx context.Context, uuids []string, readings map[string]power.Reading) (map[string]server, error) {
	// They share one timeout, or a Nova that hangs would hold up the round several times over.
	ctx, cancel := context.WithTimeout(ctx, r.timeout)
	defer cancel()

	var (
		found = map[string]server{}
		errs  []error
		mu    sync.Mutex
		group errgroup.Group
	)

	group.SetLimit(atOnce)

	for _, uuid := range uuids {
		group.Go(func() error {
			s, err := panics.Result(func() (server, error) { return r.show(ctx, uuid) })

			mu.Lock()
			defer mu.Unlock()

			if err != nil {
				readings[uuid], errs = remote.Unknown(err), append(errs, err)
			} else {
				readings[uuid], found[uuid] = s.reading(), s
			}

			return nil
		})
	}

	err := group.Wait()

	return found, remote.Join(append(errs, err))
}

func (r *region) show(ctx context.Context, uuid string) (server, error) {
	var body struct {
		Server server `json:"server"`
	}

	err := r.call(ctx, "show the server", func(ctx context.Context) error {
		err := r.get(ctx, r.client.ServiceURL("servers", uuid), &body)

		switch {
		case noSuchServer(err, uuid):
			body.Server.absent = true

			return nil
		case err == nil && body.Server.ID != uuid:
			return errNotNova
		}

		return err
	})

	return body.Server, err
}

func (r *region) get(ctx context.Context, address string, body any) error {
	_, err := r.client.Get(ctx, address, body, nil) //nolint:bodyclose // gophercloud closes a body that it decodes

	return err
}
