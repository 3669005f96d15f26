package talos_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc/codes"

	"cleanslate.dev/cleanslate/internal/infra/talos"
)

func TestAReadOfAMachineThatHangsEndsWithItsDeadline(t *testing.T) {
	running, dial := start(t)

	node := dial()
	defer node.Close()

	running.Machine(id).Intercept(func(string, func() error) error {
		<-t.Context().Done()

		return t.Context().Err()
	})

	limited := func() context.Context {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		t.Cleanup(cancel)

		return ctx
	}

	_, err := node.Status(limited())
	assert.Equal(t, codes.DeadlineExceeded, talos.Code(err), "one resource: %v", err)

	_, err = node.Disks(limited())
	assert.Equal(t, codes.DeadlineExceeded, talos.Code(err), "a list: %v", err)
}
