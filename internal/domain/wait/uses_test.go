package wait_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/siderolabs/gen/xslices"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/domain/wait"
)

// subjectsGiven follows the calls that are chained to a reason. The path leads from the file down to the reason, and leaves that out.
// A use that only compares makes no wait.
func subjectsGiven(path []ast.Node) (subjects int, makesWait bool) {
	for _, node := range slices.Backward(path) {
		switch node := node.(type) {
		case *ast.SelectorExpr:
			if node.Sel.Name == "Name" || node.Sel.Name == "Reason" {
				return 0, false
			}
		case *ast.CallExpr:
			method, ok := node.Fun.(*ast.SelectorExpr)
			if !ok {
				return 0, true
			}

			switch method.Sel.Name {
			// The shutdown's method wait takes a reason and a subject, and adds the machine's power as another.
			case "About", "wait":
				return len(node.Args), true
			case "Is":
				return 0, false
			}
		default:
			return 0, true
		}
	}

	return 0, true
}

// The compiler cannot see a missing subject, and most waits are too rare for a test to meet each of their uses.
func TestEachUseOfAReasonGivesAsManySubjectsAsItsMessageHas(t *testing.T) {
	t.Parallel()

	reasons := xslices.ToMap(wait.Reasons(), func(r *wait.Reason) (string, *wait.Reason) { return r.Name, r })
	unused, files := maps.Clone(reasons), token.NewFileSet()

	delete(unused, wait.Retrying.Name) // only Of makes it

	check := func(node ast.Node, path []ast.Node) bool {
		use, ok := node.(*ast.SelectorExpr)
		if !ok || fmt.Sprint(use.X) != "wait" || reasons[use.Sel.Name] == nil {
			return true
		}

		if subjects, makesWait := subjectsGiven(path); makesWait {
			assert.Equal(t, strings.Count(reasons[use.Sel.Name].Message, "%s"), subjects, "%s at %s", use.Sel.Name, files.Position(use.Pos()))
			delete(unused, use.Sel.Name)
		}

		return true
	}

	for _, root := range []string{"../../../controllers", "../../../internal"} {
		require.NoError(t, filepath.WalkDir(root, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
				return err
			}

			file, err := parser.ParseFile(files, name, nil, parser.SkipObjectResolution)
			if err == nil {
				ast.PreorderStack(file, nil, check)
			}

			return err
		}))
	}

	assert.Empty(t, slices.Sorted(maps.Keys(unused)), "no code makes these, or their variables have other names")
}
