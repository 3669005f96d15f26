// Package wait has the reasons for which work waits, and the remedies that end a wait. Both are data: code decides by them, and
// only Render makes sentences of them.
package wait

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/siderolabs/gen/xslices"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"cleanslate.dev/cleanslate/api/pb"
)

// EndedBy says what ends a wait, and so how often the work is tried again.
type EndedBy int

// The things that end a wait.
const (
	// Time stands for something outside that sends no event.
	Time EndedBy = iota
	// Machine is a change of the machine, which its watcher reports.
	Machine
	Person
)

// Reason is a kind of wait.
type Reason struct {
	Name string
	// Message follows "waits for". It has a %s for each subject.
	Message string
	// Help explains it in the manual.
	Help    string
	EndedBy EndedBy
	// NeedsOperator is set if no retry ends it: somebody has to decide, or to change the template.
	NeedsOperator bool
	// Private is set if the cause may quote a patch or a manifest, which readers and logs do not get.
	Private bool
	// Usual are the remedies that every such wait has.
	Usual []*Remedy
}

// Error is the end of a run that cannot go on yet. Its methods return changed copies.
type Error struct {
	*Reason

	Cause    error
	Subjects []string
	Notes    []string
	Remedies []*Remedy
}

var reasons = map[string]*Reason{}

func define(reason Reason, remedies ...*Remedy) *Error {
	reason.Usual = remedies
	reasons[reason.Name] = &reason

	return &Error{Reason: &reason, Remedies: remedies}
}

// Reasons lists all kinds of wait, by name.
func Reasons() []*Reason {
	return slices.SortedFunc(maps.Values(reasons), func(a, b *Reason) int { return cmp.Compare(a.Name, b.Name) })
}

// About names what the reason's message speaks of.
func (e Error) About(subjects ...string) *Error {
	e.Subjects = subjects

	return &e
}

// Because adds the error behind the wait.
func (e Error) Because(cause error) *Error {
	e.Cause = cause

	return &e
}

// Note adds a circumstance.
func (e Error) Note(notes ...string) *Error {
	e.Notes = slices.Concat(e.Notes, notes)

	return &e
}

// Else puts some remedies after those that the wait has.
func (e Error) Else(remedies ...*Remedy) *Error {
	e.Remedies = slices.Concat(e.Remedies, remedies)

	return &e
}

// Try puts some remedies before the reason's own, the likeliest first.
func (e Error) Try(remedies ...*Remedy) *Error {
	e.Remedies = slices.Concat(remedies, e.Remedies)

	return &e
}

// If is Because for an error that may be nil, and then gives no wait.
func (e Error) If(cause error) error {
	if cause == nil {
		return nil
	}

	return e.Because(cause)
}

func (e Error) Error() string { return e.Blocker(nil, time.Time{}).WaitsFor }

// Is tells whether two waits have the same reason.
func (e Error) Is(other error) bool {
	wait, ok := other.(*Error)

	return ok && wait.Reason == e.Reason
}

// waiter is an error that knows the wait which it stands for.
type waiter interface {
	error
	Wait() *Error
}

// Of returns the wait that an error stands for. One that nobody foresaw is Retrying.
func Of(err error) *Error {
	if wait, ok := errors.AsType[*Error](err); ok {
		return wait
	}

	if known, ok := errors.AsType[waiter](err); ok {
		return known.Wait()
	}

	return Retrying.Because(err)
}

// Is tells whether an error is a wait.
func Is(err error) bool {
	_, ok := errors.AsType[*Error](err)

	return ok
}

// Blocker returns the wait as it is stored. It keeps the age of an old one with the same reason.
func (e Error) Blocker(old *pb.Blocker, now time.Time) *pb.Blocker {
	blocker := &pb.Blocker{Reason: e.Name, Subjects: e.Subjects, Notes: e.Notes, Since: timestamppb.New(now), Remedies: xslices.Map(e.Remedies, proto.CloneOf)}
	if e.Cause != nil {
		blocker.Cause = e.Cause.Error()
	}

	if old.GetReason() == e.Name {
		blocker.Since = old.Since
	}

	return Render(blocker)
}

// Since is Blocker for a wait that is not stored, and whose start is known or nil.
func (e Error) Since(since *timestamppb.Timestamp) *pb.Blocker {
	blocker := e.Blocker(nil, time.Time{})
	blocker.Since = since

	return blocker
}
