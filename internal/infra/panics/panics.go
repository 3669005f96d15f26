// Package panics keeps a bug in one goroutine from ending the server.
package panics

import (
	"fmt"
	"runtime/debug"
)

// Error is a panic that was recovered.
type Error struct {
	Value string
	Stack []byte
}

func (e *Error) Error() string { return "cleanslate has a bug; please report it: panic: " + e.Value }

// Catch runs work, and returns its error or its panic.
func Catch(work func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = &Error{Value: fmt.Sprint(p), Stack: debug.Stack()}
		}
	}()

	return work()
}

// Result is Catch for work that has a result.
func Result[T any](work func() (T, error)) (result T, err error) {
	err = Catch(func() (err error) {
		result, err = work()

		return err
	})

	return result, err
}
