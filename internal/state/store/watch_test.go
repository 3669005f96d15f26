package store

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"testing/synctest"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/cosi-project/runtime/pkg/state/impl/inmem"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/resources"
)

const lastID = "last"

var machineKind = resources.NewMachine("").Metadata()

// shuffle makes a seeded write to one of a few machines.
func shuffle(t *testing.T, st state.State, dice *rand.Rand) {
	ctx, machine := t.Context(), resources.NewMachine(strconv.Itoa(dice.IntN(4)))

	if dice.IntN(4) == 0 {
		if err := st.Destroy(ctx, machine.Metadata()); !state.IsNotFoundError(err) {
			require.NoError(t, err)
		}

		return
	}

	require.NoError(t, st.Modify(ctx, machine, func(res resource.Resource) error {
		res.Metadata().Labels().Set(resources.LabelMachine, strconv.Itoa(dice.IntN(2)))
		res.(*resources.Machine).TypedSpec().Value.Sighting++

		return nil
	}))
}

func describe(event state.Event) string {
	text := fmt.Sprintf("%v, bookmarked: %t", event.Type, event.Bookmark != nil)

	for _, res := range []resource.Resource{event.Old, event.Resource} {
		if res != nil {
			text += fmt.Sprintf(", %s %v", res.Metadata(), res.Metadata().Labels().Raw())
		}
	}

	return text
}

// playWatches opens watches of every sort between seeded writes, and words what each of them hears.
func playWatches(t *testing.T, st, quick state.State, seed uint64) (heard [][]string) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()

	dice, all := rand.New(rand.NewPCG(seed, 0)), make(chan state.Event)
	require.NoError(t, st.WatchKind(ctx, machineKind, all))

	last := resources.NewMachine(lastID)
	last.Metadata().Labels().Set(resources.LabelMachine, "1")

	var (
		bookmarks []state.Bookmark
		watches   []chan state.Event
	)

	for range 30 {
		require.NoError(t, st.Create(ctx, last.DeepCopy()))
		require.NoError(t, st.Destroy(ctx, last.Metadata()))

		for range dice.IntN(4) {
			shuffle(t, quick, dice)
		}

		events, tail := make(chan state.Event), 1+dice.IntN(9)
		bookmarks = append(bookmarks, (<-all).Bookmark)
		bookmark := bookmarks[dice.IntN(len(bookmarks))]

		if sort := dice.IntN(8); sort < 3 {
			start := [][]state.WatchOption{nil, {state.WithTailEvents(tail)}, {state.WithStartFromBookmark(bookmark)}}[sort]
			require.NoError(t, st.Watch(ctx, last.Metadata(), events, start...))
		} else {
			start := []state.WatchKindOption{
				state.WithBootstrapContents(false), state.WithBootstrapContents(true), state.WithBootstrapContents(true),
				state.WithKindTailEvents(tail), state.WithKindStartFromBookmark(bookmark),
			}[sort-3]
			query := []state.WatchKindOption{
				state.WatchWithLabelQuery(), state.WatchWithLabelQuery(resource.LabelEqual(resources.LabelMachine, "1")),
				state.WatchWithIDQuery(resource.IDRegexpMatch(regexp.MustCompile("[12l]"))),
			}[dice.IntN(3)]

			require.NoError(t, st.WatchKind(ctx, machineKind, events, start, query, state.WithBootstrapBookmark(dice.IntN(2) == 0)))
		}

		watches = append(watches, events)
	}

	last.Metadata().Annotations().Set("end", "")
	require.NoError(t, st.Create(ctx, last))

	for _, events := range watches {
		var texts []string

		for event := range events {
			require.NoError(t, event.Error)

			if texts = append(texts, describe(event)); !event.Resource.Metadata().Annotations().Empty() {
				break
			}
		}

		heard = append(heard, texts)
	}

	return heard
}

func TestWatchesHearWhatCOSIsOwnDo(t *testing.T) {
	for seed := range uint64(20) {
		peer := state.WrapCore(inmem.NewStateWithOptions(inmem.WithHistoryInitialCapacity(fullDepth))(resources.DefaultNamespace))

		ours := open(t, filepath.Join(t.TempDir(), "state.db"))

		require.Equal(t, playWatches(t, peer, peer, seed), playWatches(t, ours, noSync(ours), seed), "seed %d", seed)
	}
}

// churn changes one machine so many times.
func churn(t *testing.T, st *Store, times int) {
	for range times {
		require.NoError(t, noSync(st).Modify(t.Context(), resources.NewMachine("a"), func(res resource.Resource) error {
			res.(*resources.Machine).TypedSpec().Value.Sighting++

			return nil
		}))
	}
}

// sightings reads events up to a count, or one that is an error, and makes sure that none is missing between them.
func sightings(t *testing.T, events <-chan state.Event, upTo uint64) (read uint64, err error) {
	for previous := uint64(0); previous < upTo; read++ {
		event := <-events
		if event.Type == state.Errored {
			return read, event.Error
		}

		sighting := event.Resource.(*resources.Machine).TypedSpec().Value.Sighting
		if previous > 0 {
			require.Equal(t, previous+1, sighting)
		}

		previous = sighting
	}

	return read, nil
}

func TestAWatchThatLagsMissesNothingOrIsToldAndStallsNoWriter(t *testing.T) {
	st, early, late := open(t, filepath.Join(t.TempDir(), "state.db")), make(chan state.Event), make(chan state.Event)

	// The first event blocks each, so it takes no more.
	require.NoError(t, st.WatchKind(Resumable(t.Context()), machineKind, early, state.WithBootstrapBookmark(true)))
	churn(t, st, trimEvery)
	require.NoError(t, st.WatchKind(t.Context(), machineKind, late, state.WithBootstrapBookmark(true)))
	churn(t, st, maxLag)

	assert.Equal(t, []state.EventType{state.Noop, state.Noop}, []state.EventType{(<-early).Type, (<-late).Type})

	read, err := sightings(t, late, trimEvery+maxLag)
	require.NoError(t, err)
	assert.EqualValues(t, maxLag, read)

	read, err = sightings(t, early, trimEvery+maxLag)
	require.ErrorContains(t, err, "overrun")
	assert.Zero(t, read)
}

func TestAWatchOfTheServersOwnThatFallsBehindGoesOnAndMissesNoResource(t *testing.T) {
	st, events := open(t, filepath.Join(t.TempDir(), "state.db")), make(chan state.Event)
	removed := resources.NewMachine("removed")

	require.NoError(t, st.Create(t.Context(), removed))
	require.NoError(t, st.WatchKind(t.Context(), machineKind, events, state.WithBootstrapBookmark(true)))
	require.NoError(t, st.Destroy(t.Context(), removed.Metadata()))
	require.NoError(t, st.Create(t.Context(), resources.NewMachine("added")))
	churn(t, st, 3*maxLag)

	seen, read := map[resource.ID]state.EventType{}, 0

	for sighting := uint64(0); sighting < 3*maxLag; read++ {
		event := <-events
		require.NoError(t, event.Error)

		seen[event.Resource.Metadata().ID()] = event.Type

		if machine, ok := event.Resource.(*resources.Machine); ok {
			sighting = machine.TypedSpec().Value.Sighting
		}
	}

	assert.Equal(t, []state.EventType{state.Destroyed, state.Created}, []state.EventType{seen["removed"], seen["added"]})
	assert.Less(t, read, 2*maxLag, "the versions in between are not kept")

	churn(t, st, 1)
	assert.Equal(t, state.Updated, (<-events).Type)
}

func TestABacklogComesInBatches(t *testing.T) {
	st, batches := open(t, filepath.Join(t.TempDir(), "state.db")), make(chan []state.Event)

	churn(t, st, 2*maxBatch+1)
	require.NoError(t, st.WatchKindAggregated(t.Context(), machineKind, batches, state.WithKindTailEvents(fullDepth)))
	assert.Equal(t, []int{maxBatch, maxBatch, 1}, []int{len(<-batches), len(<-batches), len(<-batches)})
}

func TestTheHistoryIsShortOnlyInALargeFleetAndIfNoClientMayComeBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { checkDepth(t.Context(), t, largeFleet, fullDepth) })
	synctest.Test(t, func(t *testing.T) { checkDepth(t.Context(), t, largeFleet+1, shortDepth) })
	synctest.Test(t, func(t *testing.T) { checkDepth(Resumable(t.Context()), t, largeFleet+1, fullDepth) })
}

func checkDepth(ctx context.Context, t *testing.T, machines, depth int) {
	st, events := open(t, filepath.Join(t.TempDir(), "state.db")), make(chan state.Event)

	for i := range machines - 1 {
		require.NoError(t, noSync(st).Create(ctx, resources.NewMachine(strconv.Itoa(i))))
	}

	churns := 2*trimEvery - (machines - 1)

	bookmarkAfter := func(changes int) state.Bookmark {
		churn(t, st, changes)

		ctx, cancel := context.WithCancel(ctx)
		defer synctest.Wait() // until it has ended, a watch holds its place
		defer cancel()

		require.NoError(t, st.WatchKind(ctx, machineKind, events, state.WithBootstrapBookmark(true)))

		return (<-events).Bookmark
	}

	tooOld, oldest := bookmarkAfter(churns-depth-1), bookmarkAfter(1)
	churn(t, st, depth)

	require.True(t, state.IsInvalidWatchBookmarkError(st.WatchKind(ctx, machineKind, events, state.WithKindStartFromBookmark(tooOld))))
	require.NoError(t, st.WatchKind(ctx, machineKind, events, state.WithKindStartFromBookmark(oldest)))

	read, err := sightings(t, events, uint64(churns))
	require.NoError(t, err)
	assert.EqualValues(t, depth, read)
}

func TestABookmarkOfAnotherStartOrTypeIsRefused(t *testing.T) {
	st, other, events := open(t, filepath.Join(t.TempDir(), "state.db")), open(t, filepath.Join(t.TempDir(), "state.db")), make(chan state.Event)
	require.NoError(t, st.WatchKind(t.Context(), machineKind, events, state.WithBootstrapBookmark(true)))

	resume := func(st *Store, bookmark state.Bookmark) error {
		return st.WatchKind(t.Context(), machineKind, events, state.WithKindStartFromBookmark(bookmark))
	}

	bookmark := (<-events).Bookmark
	require.NoError(t, resume(st, bookmark))
	assert.True(t, state.IsInvalidWatchBookmarkError(resume(other, bookmark)))
	assert.True(t, state.IsInvalidWatchBookmarkError(resume(st, bookmark[:len(bookmark)-1])))
	assert.True(t, state.IsInvalidWatchBookmarkError(st.WatchKind(t.Context(), resources.NewDebt("").Metadata(), events, state.WithKindStartFromBookmark(bookmark))))
}
