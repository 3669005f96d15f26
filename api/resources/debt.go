package resources

import (
	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/resource/meta"
	"github.com/cosi-project/runtime/pkg/resource/typed"

	"cleanslate.dev/cleanslate/api/internal/kind"
	"cleanslate.dev/cleanslate/api/pb"
)

// DebtType is the resource type of Debt.
const DebtType = "Debts.cleanslate.dev"

// Debt is the wipe and reset that an abandoned machine is owed.
type Debt = typed.Resource[Spec[pb.DebtSpec, *pb.DebtSpec], debtKind]

// NewDebt returns an empty Debt.
func NewDebt(id resource.ID) *Debt {
	return build[pb.DebtSpec, debtKind](id)
}

type debtKind struct{}

func (debtKind) ResourceDefinition() meta.ResourceDefinitionSpec {
	return kind.Define(DebtType, DefaultNamespace, kind.Column("Cluster", ".cluster"), kind.Column("Owed", ".owed"), kind.Column("Abandoned-By", ".abandonedBy"))
}
