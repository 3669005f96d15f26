package cli

import (
	"errors"
	"fmt"
	"strings"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/teardown"
)

// The exit codes other than 0.
const (
	exitFailed = 1
	exitUndone = 3
)

// errUndone ends a command whose teardown has ended without having done all that its plan promised.
var errUndone = errors.New("the teardown has ended, but left undone")

func exitCode(err error) int {
	if errors.Is(err, errUndone) {
		return exitUndone
	}

	return exitFailed
}

// checkDone returns errUndone, with the first few of the things that a report shows as undone.
func checkDone(shown *pb.Plan, report *pb.TeardownReportSpec) error {
	const named = 5

	undone := teardown.Shortfalls(shown, report)
	if len(undone) == 0 {
		return nil
	}

	if len(undone) > named {
		undone = append(undone[:named], fmt.Sprintf("and %d more", len(undone)-named))
	}

	return fmt.Errorf("%w: %s", errUndone, strings.Join(undone, "; "))
}
