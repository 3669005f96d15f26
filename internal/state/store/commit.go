package store

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync"
	"syscall"

	"github.com/cosi-project/runtime/pkg/resource"
	"go.etcd.io/bbolt"
)

// commit is the writes that reach the disk together. A nil value is a removal.
type commit struct {
	values map[key][]byte
	done   chan struct{}
}

// file is a backend. The writes that arrive during one commit all go into the next, so a thousand writers cost few syncs,
// and the file always holds a state that once was.
type file struct {
	db      *bbolt.DB
	seal    *Seal
	failure *failure

	mu       sync.Mutex
	next     *commit
	unsynced map[key]*commit
	flushing bool
	flusher  sync.WaitGroup
}

func (f *file) put(_ context.Context, old, res resource.Resource) error {
	value, err := f.seal.MarshalResource(res)
	if err != nil {
		return err
	}

	return f.write(keyOf(res.Metadata()), value, append(keysOf(old), keysOf(res)...))
}

func (f *file) remove(_ context.Context, res resource.Resource) error {
	return f.write(keyOf(res.Metadata()), nil, keysOf(res))
}

func (f *file) write(k key, value []byte, affected []key) error {
	f.mu.Lock()
	defer f.mu.Unlock()

	if err := f.failure.check(); err != nil {
		return err
	}

	if f.next == nil {
		f.next = &commit{values: map[key][]byte{}, done: make(chan struct{})}
	}

	f.next.values[k] = value

	for _, a := range affected {
		f.unsynced[a] = f.next
	}

	if !f.flushing {
		f.flushing = true
		f.flusher.Go(f.flush)
	}

	return nil
}

func (f *file) flush() {
	f.mu.Lock()
	defer f.mu.Unlock()

	for f.next != nil {
		c := f.next
		f.next = nil

		f.mu.Unlock()
		err := f.save(c)
		f.mu.Lock()

		if err != nil {
			_ = f.failure.fail(fmt.Errorf("writing %s: %w; nothing that was confirmed is lost, so make room or mend that, and start the server again", f.db.Path(), err))

			break
		}

		for k, latest := range f.unsynced {
			if latest == c {
				delete(f.unsynced, k)
			}
		}

		close(c.done)
	}

	f.flushing = false
}

// save now and then gives up the pages that bbolt has read of a large file. The state is in memory already, and the whole file
// would become resident beside it.
func (f *file) save(c *commit) error {
	const large, every = 8 << 20, 16

	var resident int64

	err := f.db.Update(func(tx *bbolt.Tx) error {
		if tx.Size() > large && tx.ID()%every == 0 {
			resident = tx.Size()
		}

		return c.apply(tx)
	})
	if err == nil && resident > 0 {
		_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, f.db.Info().Data, uintptr(resident), syscall.MADV_DONTNEED) // it is only advice
	}

	return err
}

// apply also keeps the sum of all values' checksums. bbolt has none for its pages, and a damaged one can hide entries.
func (c *commit) apply(tx *bbolt.Tx) error {
	bucket, sum := tx.Bucket(resourceBucket), binary.BigEndian.Uint32(tx.Bucket(metaBucket).Get(sumKey))

	for k, value := range c.values {
		name := []byte(k.namespace + "/" + k.typ + "/" + k.id)
		sum += checksum(name, value) - checksum(name, bucket.Get(name))

		var err error

		if value == nil {
			err = bucket.Delete(name)
		} else {
			err = bucket.Put(name, value)
		}

		if err != nil {
			return err
		}
	}

	return tx.Bucket(metaBucket).Put(sumKey, binary.BigEndian.AppendUint32(nil, sum))
}

func (f *file) await(k key) error {
	f.mu.Lock()
	c := f.unsynced[k]
	f.mu.Unlock()

	if c == nil {
		return nil
	}

	select {
	case <-c.done:
		return nil
	case <-f.failure.done:
		return f.failure.err
	}
}

func (f *file) close() error {
	f.flusher.Wait()

	return f.db.Close()
}
