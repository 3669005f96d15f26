// Package store is the COSI state of the server: all of it in memory, and each write also encrypted in a bbolt file or in etcd.
package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/meta"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/cosi-project/runtime/pkg/state/impl/inmem"
	"github.com/cosi-project/runtime/pkg/state/impl/namespaced"
	"github.com/cosi-project/runtime/pkg/state/registry"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/resources"
)

var persistent = []resource.Namespace{resources.DefaultNamespace, resources.SecretNamespace}

// backend keeps the resources of one writer.
type backend interface {
	// takes tells whether one commit may have so many values and bytes.
	takes(values, bytes int) bool
	// save stores all of a commit or nothing.
	save(c *commit) error
	// snapshot returns the stamp and the sealed resources as they were at one moment.
	snapshot(ctx context.Context) (stamp []byte, sealed [][]byte, err error)
	close() error
}

// failure is the write after which memory and the backend may differ, for good.
type failure struct {
	done chan struct{}
	err  error
	once sync.Once
}

func (f *failure) fail(err error) error {
	f.once.Do(func() {
		f.err = err
		close(f.done)
	})

	return f.err
}

func (f *failure) check() error {
	select {
	case <-f.done:
		return f.err
	default:
		return nil
	}
}

// Store is the state. Each write is safe when it returns.
type Store struct {
	state.State

	Seal    *Seal
	commits *committer
	spaces  map[resource.Namespace]*space
}

func assemble(ctx context.Context, b backend, seal *Seal, loaded []resource.Resource) (*Store, error) {
	for _, res := range loaded {
		upgrade(res)
		internCommon(res)
	}

	spaces := map[resource.Namespace]*space{}
	s := &Store{Seal: seal, commits: newCommitter(b, seal), spaces: spaces}

	for _, name := range persistent {
		spaces[name] = newSpace(s.commits, name, loaded)
	}

	s.State = state.WrapCore(namespaced.NewState(func(name resource.Namespace) state.CoreState {
		if spaces[name] != nil {
			return spaces[name]
		}

		return inmem.NewStateWithOptions(inmem.WithHistoryMaxCapacity(fullDepth))(name)
	}))

	if err := define(ctx, s.State); err != nil {
		return nil, errors.Join(err, b.close())
	}

	return s, nil
}

// Err returns the error of the write after which the store is of no more use, if there was one.
func (s *Store) Err() error { return s.commits.failure.check() }

// Failure waits for a write to fail, after which the store is of no more use, or for the context to end.
func (s *Store) Failure(ctx context.Context) error {
	select {
	case <-s.commits.failure.done:
	case <-ctx.Done():
	}

	return s.commits.failure.check()
}

// Machines counts those that are registered.
func (s *Store) Machines() int {
	return s.spaces[resources.DefaultNamespace].index.count(resources.MachineType)
}

// Writes counts the writes since the store was opened.
func (s *Store) Writes() uint64 { return s.commits.written.Load() }

// Commits counts the transactions in which those have reached the backend.
func (s *Store) Commits() uint64 { return s.commits.saved.Load() }

// Close releases the backend.
func (s *Store) Close() error {
	s.commits.flusher.Wait()

	return s.commits.close()
}

// define publishes the types that clients can list.
func define(ctx context.Context, st state.State) error {
	if err := registry.NewResourceRegistry(st).RegisterDefault(ctx); err != nil {
		return err
	}

	for _, spec := range slices.Concat(omni.Definitions(), resources.Definitions()) {
		if spec.DefaultNamespace == resources.SecretNamespace {
			continue
		}

		definition, err := meta.NewResourceDefinition(spec)
		if err == nil {
			err = st.Create(ctx, definition, state.WithCreateOwner(meta.Owner))
		}

		if err != nil {
			return fmt.Errorf("defining %s: %w", spec.Type, err)
		}
	}

	return nil
}
