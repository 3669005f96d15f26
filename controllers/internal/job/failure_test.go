package job

import (
	"errors"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAskingForAnotherRunHidesNoFailure(t *testing.T) {
	mixed := failureOf(errors.Join(errors.Join(ErrAgain, io.EOF), ErrAgain))

	assert.ErrorIs(t, mixed, io.EOF)
	assert.NotErrorIs(t, mixed, ErrAgain)
	assert.ErrorIs(t, failureOf(errors.Join(ErrAgain, ErrAgain)), ErrAgain)
	assert.NoError(t, failureOf(nil))
}
