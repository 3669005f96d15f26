// Package act names the points before and after all that the server changes, outside it or in its store. A leader
// checks its lease at them, and tests stop the server there.
package act

import (
	"cmp"
	"context"
	"net/http"
	"strings"
)

// Point is one side of an act.
type Point struct {
	// Actor is one of our controllers, or empty for a client's call.
	Actor, Act string
	After      bool
}

func (p Point) String() string {
	side := "before"
	if p.After {
		side = "after"
	}

	return cmp.Or(p.Actor, "API") + ": " + side + " " + p.Act
}

// Hook is called at each point. Its error prevents the act or, afterwards, stands in for the act's outcome.
type Hook func(Point) error

type (
	hooksKey struct{}
	actorKey struct{}
)

// With returns a context whose acts also pass a hook, if there is one.
func With(ctx context.Context, hook Hook) context.Context {
	outer, _ := ctx.Value(hooksKey{}).(Hook)

	switch {
	case hook == nil:
		return ctx
	case outer == nil:
		return context.WithValue(ctx, hooksKey{}, hook)
	default:
		return context.WithValue(ctx, hooksKey{}, Hook(func(p Point) error {
			if err := outer(p); err != nil {
				return err
			}

			return hook(p)
		}))
	}
}

// As names the actor of a context.
func As(ctx context.Context, actor string) context.Context {
	return context.WithValue(ctx, actorKey{}, actor)
}

// Do makes an act between its two points.
func Do(ctx context.Context, name string, do func() error) error {
	hook, _ := ctx.Value(hooksKey{}).(Hook)
	if hook == nil {
		return do()
	}

	actor, _ := ctx.Value(actorKey{}).(string)

	if err := hook(Point{Actor: actor, Act: name}); err != nil {
		return err
	}

	err := do()

	if err := hook(Point{Actor: actor, Act: name, After: true}); err != nil {
		return err
	}

	return err
}

// Transport makes an act of each HTTP request but a GET.
type Transport struct {
	http.RoundTripper

	Service string
}

// WrappedRoundTripper lets Kubernetes' client close idle connections.
func (t Transport) WrappedRoundTripper() http.RoundTripper { return t.RoundTripper }

// RoundTrip implements http.RoundTripper.
func (t Transport) RoundTrip(request *http.Request) (response *http.Response, err error) {
	if request.Method == http.MethodGet {
		return t.RoundTripper.RoundTrip(request)
	}

	// A POST goes to a collection, and all else to one of its members.
	path := strings.Split(request.URL.Path, "/")
	if request.Method != http.MethodPost {
		path = path[:max(1, len(path)-1)]
	}

	err = Do(request.Context(), t.Service+" "+request.Method+" "+path[len(path)-1], func() (err error) {
		response, err = t.RoundTripper.RoundTrip(request) //nolint:bodyclose // it is the caller's

		return err
	})
	if err != nil && response != nil {
		if err := response.Body.Close(); err != nil {
			return nil, err
		}

		return nil, err
	}

	return response, err
}
