package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cosi-project/state-etcd/pkg/state/impl/etcd"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/protobuf"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/cosi-project/runtime/pkg/state/conformance"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/stretchr/testify/suite"
	"go.etcd.io/bbolt"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"cleanslate.dev/cleanslate/api/omni"
	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/lab/labtest"
)

func open(t *testing.T, path string) *Store {
	st, err := OpenFile(t.Context(), path, filepath.Join(filepath.Dir(path), "key"))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, st.Close()) })

	return st
}

func startEtcd(t *testing.T) (Etcd, *Seal) {
	_, urls := labtest.Etcd(t, labtest.Address(t), 1)

	client, err := clientv3.New(clientv3.Config{Endpoints: urls, Logger: zap.NewNop(), MaxCallSendMsgSize: 32 << 20})
	require.NoError(t, err)
	t.Cleanup(func() { _ = client.Close() })

	e := Etcd{Client: client, Prefix: "/test"}

	seal, err := e.Unseal(t.Context(), filepath.Join(t.TempDir(), "key"), true)
	require.NoError(t, err)

	return e, seal
}

// openEtcd has a fence that holds until the key "deposed" is made.
func openEtcd(t *testing.T, e Etcd, seal *Seal) *Store {
	st, err := e.Open(t.Context(), seal, clientv3.Compare(clientv3.Version("deposed"), "=", 0))
	require.NoError(t, err)

	return st
}

func TestBothStoresPassCOSIsConformanceSuite(t *testing.T) {
	require.NoError(t, protobuf.RegisterResource(conformance.PathResourceType, &conformance.PathResource{}))

	t.Run("bbolt", func(t *testing.T) {
		suite.Run(t, &conformance.StateSuite{State: open(t, filepath.Join(t.TempDir(), "state.db")), Namespaces: persistent})
	})

	t.Run("etcd", func(t *testing.T) {
		e, seal := startEtcd(t)

		suite.Run(t, &conformance.StateSuite{State: openEtcd(t, e, seal), Namespaces: persistent})
	})
}

func list(t *testing.T, st *Store, options ...state.ListOption) []resource.Resource {
	all, err := st.List(t.Context(), resources.NewMachine("").Metadata(), options...)
	require.NoError(t, err)

	return all.Items
}

// afterCrash lists the machines that a copy of the file holds, as it is now.
func afterCrash(t *testing.T, st *Store) []resource.Resource {
	db := st.commits.backend.(*file).db
	path := filepath.Join(filepath.Dir(db.Path()), rand.Text())
	require.NoError(t, db.View(func(tx *bbolt.Tx) error { return tx.CopyFile(path, 0o600) }))

	return list(t, open(t, path))
}

func TestAWriteIsInTheFileWhenItReturnsAndSoIsAllBeforeIt(t *testing.T) {
	st := open(t, filepath.Join(t.TempDir(), "state.db"))

	var writers sync.WaitGroup

	for i := range 100 {
		writers.Go(func() { assert.NoError(t, st.Create(t.Context(), resources.NewMachine(fmt.Sprint(i)))) })
	}

	writers.Wait()
	assert.Len(t, afterCrash(t, st), 100)

	for i := range 90 {
		require.NoError(t, noSync(st).Destroy(t.Context(), resources.NewMachine(fmt.Sprint(i)).Metadata()))
	}

	require.NoError(t, st.Create(t.Context(), resources.NewDebt("last")))
	assert.Len(t, afterCrash(t, st), 10)
}

func TestWhatTheFileRefusedIsNeitherConfirmedNorRead(t *testing.T) {
	st := open(t, filepath.Join(t.TempDir(), "state.db"))
	require.NoError(t, st.Create(t.Context(), resources.NewMachine("kept")))

	lost := resources.NewMachine(strings.Repeat("x", bbolt.MaxKeySize+1))

	require.ErrorContains(t, st.Create(t.Context(), lost), "start the server again")
	require.Error(t, st.Failure(t.Context()))

	_, err := st.Get(t.Context(), lost.Metadata())
	require.Error(t, err)
	assert.Len(t, afterCrash(t, st), 1)
}

func TestTheIndexFollowsAChangedLabel(t *testing.T) {
	st, machine := open(t, filepath.Join(t.TempDir(), "state.db")), resources.NewMachine("a")
	on := func(id string) state.ListOption {
		return state.WithLabelQuery(resource.LabelEqual(resources.LabelMachine, id))
	}
	onNone := state.WithLabelQuery(resource.LabelExists(resources.LabelMachine, resource.NotMatches))

	require.NoError(t, st.Create(t.Context(), machine))
	assert.Len(t, list(t, st, onNone), 1)

	machine.Metadata().Labels().Set(resources.LabelMachine, "one")
	require.NoError(t, st.Update(t.Context(), machine))
	assert.Empty(t, list(t, st, onNone, on("two")))
	assert.Len(t, list(t, st, on("one"), on("one")), 1)
}

func TestEtcdGivesTheNextLeaderWhatTheLastHadAndTakesNothingFromADeposedOne(t *testing.T) {
	e, seal := startEtcd(t)
	st, machine := openEtcd(t, e, seal), resources.NewMachine("a")

	require.NoError(t, st.Create(t.Context(), machine))
	machine.TypedSpec().Value.Stage = "a secret"
	require.NoError(t, st.Update(t.Context(), machine))

	huge, noise := omni.NewConfigPatch("huge"), make([]byte, 3<<20)
	_, _ = rand.Read(noise)
	huge.TypedSpec().Value.CompressedData = noise
	require.ErrorContains(t, st.Create(t.Context(), huge), "--max-request-bytes")

	next := list(t, openEtcd(t, e, seal))[0]
	assert.True(t, resource.Equal(machine, next))
	assert.True(t, machine.Metadata().Created().Equal(next.Metadata().Created()))

	raw, err := e.Get(t.Context(), "", clientv3.WithPrefix())
	require.NoError(t, err)
	assert.NotContains(t, fmt.Sprint(raw.Kvs), "a secret")

	_, err = e.Put(t.Context(), "deposed", "")
	require.NoError(t, err)
	require.ErrorIs(t, st.Destroy(t.Context(), machine.Metadata()), ErrEtcd)
	require.ErrorIs(t, st.Failure(t.Context()), ErrEtcd)
	assert.Len(t, list(t, openEtcd(t, e, seal)), 1)

	_, err = e.Unseal(t.Context(), filepath.Join(t.TempDir(), "key"), true)
	require.ErrorContains(t, err, "is missing")

	_, err = Etcd{Client: e.Client, Prefix: "/lost"}.Unseal(t.Context(), "", false)
	require.ErrorContains(t, err, "has vanished")
}

func TestAFileThatCannotBeReadWholeIsRefusedAndLeftAsItIs(t *testing.T) {
	dir := t.TempDir()
	path, key, otherKey := filepath.Join(dir, "state.db"), filepath.Join(dir, "key"), filepath.Join(dir, "other")

	st, err := OpenFile(t.Context(), path, key)
	require.NoError(t, err)

	for i := range 300 {
		machine := resources.NewMachine(fmt.Sprint(i))
		machine.TypedSpec().Value.Stage = "a secret"
		require.NoError(t, noSync(st).Create(t.Context(), machine))
	}

	require.NoError(t, st.Close())

	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.NotContains(t, string(whole), "a secret")

	try := func(content []byte, key string) error {
		require.NoError(t, os.WriteFile(path, content, 0o600))

		st, err := OpenFile(t.Context(), path, key)
		if err == nil {
			assert.Len(t, list(t, st), 300)

			return st.Close()
		}

		after, readErr := os.ReadFile(path)
		require.NoError(t, readErr)
		assert.True(t, string(content) == string(after), "it was changed")

		return err
	}

	_, err = LoadSeal(otherKey, true)
	require.NoError(t, err)
	require.ErrorContains(t, try(whole, otherKey), "is not the key of")
	require.ErrorContains(t, try(whole, filepath.Join(dir, "none")), "is missing")
	require.ErrorContains(t, try(whole, path), "is not a key")

	for _, content := range [][]byte{nil, []byte("text"), whole[:3*os.Getpagesize()]} {
		require.ErrorContains(t, try(content, key), "is damaged")
	}

	// A page that is not in use may be lost, and no other unnoticed.
	refused := 0

	for page := 2 * os.Getpagesize(); page < len(whole); page += os.Getpagesize() {
		holed := append([]byte(nil), whole...)
		clear(holed[page:][:os.Getpagesize()])

		if err := try(holed, key); err != nil {
			require.ErrorContains(t, err, "is damaged")

			refused++
		}
	}

	assert.NotZero(t, refused)
	require.NoError(t, try(whole, key))

	db, err := bbolt.Open(path, 0o600, nil)
	require.NoError(t, err)
	require.NoError(t, db.Update(func(tx *bbolt.Tx) error { return tx.Bucket(metaBucket).Put(stampKey, fmt.Append(nil, Format+1)) }))
	require.NoError(t, db.Close())

	_, err = OpenFile(t.Context(), path, key)
	require.ErrorContains(t, err, "run the newer one")
}

func noSync(st *Store) View { return st.View(state.WrapCore).NoSync() }

func TestAFileTakesABurstInBoundedTransactionsAndLosesNone(t *testing.T) {
	const writes = 4 * maxValues

	path := filepath.Join(t.TempDir(), "state")
	st := open(t, path)

	for i := range writes {
		require.NoError(t, noSync(st).Create(t.Context(), resources.NewMachine(fmt.Sprint(i))))
	}

	require.NoError(t, st.Close())
	assert.GreaterOrEqual(t, st.Commits(), uint64(writes/maxValues))
	assert.Len(t, list(t, open(t, path)), writes)
}

func TestEtcdTakesManyWritesInFewTransactionsAndNoVersionComesBack(t *testing.T) {
	e, seal := startEtcd(t)
	st, machine := openEtcd(t, e, seal), resources.NewMachine("changed")

	require.NoError(t, noSync(st).Create(t.Context(), machine))

	for i := range 500 {
		machine.TypedSpec().Value.Stage = fmt.Sprint(i)
		require.NoError(t, noSync(st).Update(t.Context(), machine))
		require.NoError(t, noSync(st).Create(t.Context(), resources.NewMachine(fmt.Sprint(i))))
	}

	require.NoError(t, st.Destroy(t.Context(), resources.NewMachine("0").Metadata()))
	assert.Less(t, st.Commits(), st.Writes())

	next := list(t, openEtcd(t, e, seal))
	require.Len(t, next, 500)
	assert.True(t, resource.Equal(machine, next[499]))
}

func TestWhatCOSIsStateForEtcdHasStoredIsReadChangedAndRemoved(t *testing.T) {
	e, seal := startEtcd(t)
	earlier := etcd.NewState(e.Client, seal, etcd.WithKeyPrefix(e.resourcePrefix()))
	kept, removed := resources.NewMachine("kept/1"), resources.NewMachine("removed")

	require.NoError(t, errors.Join(earlier.Create(t.Context(), kept), earlier.Create(t.Context(), removed), earlier.Update(t.Context(), kept)))

	st := openEtcd(t, e, seal)
	kept.TypedSpec().Value.Stage = "changed"
	require.NoError(t, errors.Join(st.Update(t.Context(), kept), st.Destroy(t.Context(), removed.Metadata())))

	next := list(t, openEtcd(t, e, seal))
	require.Len(t, next, 1)
	assert.True(t, resource.Equal(kept, next[0]))
}

func TestADraftChangesNothingOfTheState(t *testing.T) {
	st, machine := open(t, filepath.Join(t.TempDir(), "state.db")), resources.NewMachine("a")
	require.NoError(t, errors.Join(st.Create(t.Context(), machine), st.Create(t.Context(), resources.NewMachine("b"))))

	draft, err := st.View(state.WrapCore).Draft(t.Context(), resources.MachineType)
	require.NoError(t, err)

	before := list(t, st)
	machine.TypedSpec().Value.Stage = "tried"
	require.NoError(t, errors.Join(draft.Update(t.Context(), machine), draft.Destroy(t.Context(), before[1].Metadata())))

	tried, err := draft.List(t.Context(), machine.Metadata())
	require.NoError(t, err)
	assert.True(t, slices.EqualFunc(tried.Items, []resource.Resource{machine}, resource.Equal))
	assert.True(t, slices.EqualFunc(list(t, st), before, resource.Equal))
	assert.EqualValues(t, 2, st.Writes())
}

func TestOfTwoRestoresToOnePrefixOneIsRefused(t *testing.T) {
	e, seal := startEtcd(t)
	e.Prefix = "/restored"

	errs := make(chan error, 2)

	for _, id := range []string{"one", "other"} {
		go func() {
			errs <- (&Backup{Seal: seal, Resources: []resource.Resource{resources.NewMachine(id)}}).ToEtcd(t.Context(), e)
		}()
	}

	require.ErrorContains(t, errors.Join(<-errs, <-errs), "is not overwritten")
	assert.Len(t, list(t, openEtcd(t, e, seal)), 1)
}
