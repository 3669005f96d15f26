package job_test

import (
	context "context"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/cosi-project/runtime/pkg/controller/runtime"
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"
	"github.com/cosi-project/runtime/pkg/state/impl/inmem"
	"github.com/cosi-project/runtime/pkg/state/impl/namespaced"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/state/query"
)

func TestATriggerStartsARunWhetherItsKeyIsAsleepOrAtWork(t *testing.T) {
	for _, direct := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			st, finish := state.WrapCore(namespaced.NewState(inmem.Build)), make(chan struct{})

			var debtsSeen []int

			c := job.New(job.Spec{
				Name: "Test", Keys: []resource.Type{resources.MachineType}, Reads: []resource.Type{resources.DebtType},
				Triggers: job.On(job.ItsMachine, resources.OwnedDiskType),
				Run: func(ctx context.Context, j *job.Job) error {
					debts, err := query.List[*resources.Debt](ctx, j)
					assert.NoError(t, err)

					debtsSeen = append(debtsSeen, len(debts))

					job.Sleep(ctx, 1<<62, finish)

					return nil
				},
			})

			if direct {
				c.ReadingFrom(st)
			}

			engine, err := runtime.NewRuntime(st, zap.NewNop())
			require.NoError(t, err)
			require.NoError(t, engine.RegisterQController(c))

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
}
