package job_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/cosi-project/runtime/pkg/controller/runtime"
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"k8s.io/utils/clock"

	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/state/query"
	"cleanslate.dev/cleanslate/internal/state/storetest"
)

func TestATriggerStartsARunWhetherItsKeyIsAsleepOrAtWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st, finish := storetest.Open(t), make(chan struct{})

		var debtsSeen []int

		c := job.New(job.Spec{
			Name: "Test", Keys: []resource.Type{resources.MachineType},
			Triggers: job.On(job.ItsMachine, resources.OwnedDiskType),
			Run: func(ctx context.Context, j *job.Job) error {
				debts, err := query.List[*resources.Debt](ctx, j)
				assert.NoError(t, err)

				debtsSeen = append(debtsSeen, len(debts))

				j.Pause(ctx, 1<<62, finish)

				return nil
			},
		})

		engine, err := runtime.NewRuntime(st, zap.NewNop())
		require.NoError(t, err)
		require.NoError(t, engine.RegisterController(job.NewDispatcher(st, clock.RealClock{}, zap.NewNop(), c)))

		go func() { assert.NoError(t, engine.Run(t.Context())) }()

		create := func(res resource.Resource) {
			synctest.Wait()
			res.Metadata().Labels().Set(resources.LabelMachine, "one")
			require.NoError(t, st.Create(t.Context(), res))
			synctest.Wait()
		}

		for i := range 3 {
			create(resources.NewOwnedDisk(fmt.Sprint(i)))
			create(resources.NewDebt(fmt.Sprint(i)))
		}

		close(finish)
		synctest.Wait()
		assert.Equal(t, []int{0, 3}, debtsSeen, "all that came during a run makes one more")

		create(resources.NewDebt("only read"))
		create(resources.NewOwnedDisk("later"))
		assert.Equal(t, []int{0, 3, 4}, debtsSeen)
	})
}

func TestAKeyThatLacksWhatItNeedsGetsNoRunAndNoneWakesAfterTheEnd(t *testing.T) {
	st := storetest.Open(t)
	ctx, end := context.WithCancel(t.Context())

	var jobs []*job.Job

	c := job.New(job.Spec{Name: "Test", Needs: resources.DebtType, Run: func(_ context.Context, j *job.Job) error {
		jobs = append(jobs, j)

		return nil
	}})
	dispatcher := job.NewDispatcher(st, clock.RealClock{}, zap.NewNop(), c)

	require.NoError(t, st.Create(ctx, resources.NewDebt("owed")))
	c.Wake(ctx, "free")
	c.Wake(ctx, "owed")
	dispatcher.Wait()
	require.Len(t, jobs, 1)
	assert.Equal(t, "owed", jobs[0].ID)

	jobs[0].Wake()
	dispatcher.Wait()
	assert.Len(t, jobs, 2)

	end()
	jobs[0].Wake()
	dispatcher.Wait()
	assert.Len(t, jobs, 2)
}
