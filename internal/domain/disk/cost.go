package disk

import (
	"fmt"

	"github.com/google/cel-go/checker"
	"github.com/google/cel-go/common/types"
	"github.com/siderolabs/talos/pkg/machinery/cel"
	"github.com/siderolabs/talos/pkg/machinery/cel/celenv"

	"cleanslate.dev/cleanslate/internal/domain/limit"
)

// checkCost judges an expression before it meets a disk, so that one which is accepted is never refused by a teardown.
func checkCost(match cel.Expression) error {
	tree, err := treeOf(match)
	if err != nil {
		return err
	}

	cost, err := celenv.DiskLocator().EstimateCost(tree, largeDisk{})
	if err == nil && cost.Max > limit.ExpressionCost {
		return fmt.Errorf("it may take more than %d steps for one disk; nest fewer loops, or use shorter lists", limit.ExpressionCost)
	}

	return err
}

// largeDisk is the disk that costs are estimated for.
type largeDisk struct{}

func (largeDisk) EstimateSize(node checker.AstNode) *checker.SizeEstimate {
	switch path := node.Path(); {
	case len(path) == 0 || path[0] != "disk":
		return nil
	case node.Type().Kind() == types.ListKind:
		return &checker.SizeEstimate{Max: 32}
	default:
		return &checker.SizeEstimate{Max: 256}
	}
}

func (largeDisk) EstimateCallCost(_, overload string, _ *checker.AstNode, _ []checker.AstNode) *checker.CallEstimate {
	// CEL does not know how long a number is as text, and would take it for endless.
	if overload == "uint64_to_string" || overload == "int64_to_string" {
		return &checker.CallEstimate{CostEstimate: checker.FixedCostEstimate(1), ResultSize: &checker.SizeEstimate{Max: 20}}
	}

	return nil
}
