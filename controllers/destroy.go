package controllers

import (
	"context"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"

	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/controllers/internal/job"
	"cleanslate.dev/cleanslate/internal/domain/object"
	"cleanslate.dev/cleanslate/internal/state/query"
)

// newDestroyer returns the controller that removes the resources of a type that are torn down and free. A client that is interrupted
// never sends its final Destroy.
func newDestroyer(typ resource.Type) *job.Controller {
	return job.New(job.Spec{
		Name:      "Destroy",
		Keys:      []resource.Type{typ},
		Needs:     typ,
		Outputs:   []resource.Type{typ},
		StateOnly: true,
		Run: func(ctx context.Context, j *job.Job) error {
			switch res, err := query.NoCopy(j).Get(ctx, resource.NewMetadata(resources.DefaultNamespace, typ, j.ID, resource.VersionUndefined)); {
			case state.IsNotFoundError(err):
				return nil
			case err != nil || !object.IsTearingDown(res) || !res.Metadata().Finalizers().Empty():
				return err
			default:
				return job.Remove(ctx, j, res)
			}
		},
	})
}
