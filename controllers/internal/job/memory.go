package job

import "sync"

// Memory keeps what a run has worked out, for the next run of its key to go on from. A run that gets nothing starts over.
type Memory[T any] struct {
	kept sync.Map
}

// Take returns what the key's last run has kept, unless more than single machines of a cluster have changed since. It is forgotten either
// way, so a run that fails leaves nothing to build on.
func (m *Memory[T]) Take(j *Job) *T {
	if kept, known := m.kept.LoadAndDelete(j.ID); known && !j.Changes.Whole {
		return kept.(*T)
	}

	return nil
}

// Keep is for the end of a run that has dealt with all its changes.
func (m *Memory[T]) Keep(j *Job, value *T) { m.kept.Store(j.ID, value) }
