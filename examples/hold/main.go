// Command hold runs a command for each teardown that waits for a hold, and releases the hold if the command succeeds.
//
// With `holds: [backup-done]` in a cluster's cleanslate.dev/teardown annotation:
//
//	eval "$(cleanslate env)"
//	go run ./examples/hold backup-done ./backup.sh
//
// The command gets CLEANSLATE_CLUSTER, and CLEANSLATE_MACHINE, which is empty unless only one machine leaves. If it
// fails, the teardown stays held until this program is started again or someone runs `cleanslate teardown release`.
// The command must be safe to repeat: nothing here remembers it across a restart.
//
// The program serves one teardown at a time, and exits if it loses the server, so run it under a supervisor.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/safe"
	"github.com/cosi-project/runtime/pkg/state"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/api/resources"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "hold:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) < 2 {
		return errors.New("usage: hold NAME COMMAND [ARGUMENT...]")
	}

	c, err := client.New(os.Getenv("OMNI_ENDPOINT"), os.Getenv("OMNI_SERVICE_ACCOUNT_KEY"))
	if err != nil {
		return fmt.Errorf("%w; `cleanslate env` prints the variables to set", err)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	if err = (hold{client: c, name: args[0], command: args[1:]}).watch(ctx); ctx.Err() != nil {
		err = nil
	}

	return errors.Join(err, c.Close())
}

type hold struct {
	client  *client.Client
	name    string
	command []string
}

func (h hold) watch(ctx context.Context) error {
	// The bootstrap brings the teardowns that began before this program did.
	events := make(chan state.Event)
	if err := h.client.State.WatchKind(ctx, resources.NewTeardown("").Metadata(), events, state.WithBootstrapContents(true)); err != nil {
		return err
	}

	// A teardown can still name the hold for a moment after its release.
	served := map[resource.ID]bool{}

	for {
		var event state.Event

		select {
		case <-ctx.Done():
			return ctx.Err()
		case event = <-events:
		}

		switch event.Type {
		case state.Errored:
			return fmt.Errorf("watching teardowns: %w", event.Error)
		case state.Destroyed:
			delete(served, event.Resource.Metadata().ID())
		case state.Created, state.Updated:
			id := event.Resource.Metadata().ID()

			plan, err := h.waiting(ctx, id)
			if plan != nil && !served[id] {
				served[id], err = true, h.serve(ctx, id, plan)
			}

			if err != nil {
				return err
			}
		}
	}
}

// waiting returns the plan of a teardown that waits for the hold, or nil. It reads afresh, since events queue up while
// a command runs.
func (h hold) waiting(ctx context.Context, id resource.ID) (*pb.Plan, error) {
	teardown, err := safe.StateGetByID[*resources.Teardown](ctx, h.client.State, id)

	switch {
	case state.IsNotFoundError(err):
		return nil, nil
	case err != nil || !slices.Contains(teardown.TypedSpec().Value.HeldBy, h.name):
		return nil, err
	default:
		return teardown.TypedSpec().Value.Plan, nil
	}
}

func (h hold) serve(ctx context.Context, id resource.ID, plan *pb.Plan) error {
	cmd := exec.CommandContext(ctx, h.command[0], h.command[1:]...)
	cmd.Env = append(os.Environ(), "CLEANSLATE_CLUSTER="+plan.Cluster, "CLEANSLATE_MACHINE="+plan.Machine)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr

	if err := cmd.Run(); err != nil {
		log.Printf("teardown %s stays held: %s: %v", id, h.command[0], err)

		return nil
	}

	// A machine that was put back and leaves again has the same teardown ID, and needs a run of its own.
	if still, err := h.waiting(ctx, id); still == nil {
		return err
	}

	_, err := h.client.AmendTeardown(ctx, &pb.AmendTeardownRequest{Cluster: plan.Cluster, Teardown: plan.Teardown, Amendment: &pb.Amendment{Release: h.name}})
	if err != nil {
		return fmt.Errorf("releasing %s in teardown %s: %w", h.name, id, err)
	}

	log.Printf("released %s in teardown %s", h.name, id)

	return nil
}
