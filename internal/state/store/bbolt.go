package store

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"syscall"

	"go.etcd.io/bbolt"
)

// file is the backend of a server that has no replicas.
type file struct {
	db *bbolt.DB
	// touched counts the values that were saved since the file's pages were last given up.
	touched int
}

// A transaction has each page that it changes in memory twice, and the values of a large one are all over the file.
const maxValues = 256

func (*file) takes(values, _ int) bool { return values <= maxValues }

// save now and then gives up the pages that bbolt has read of a large file. The state is in memory already, and the whole file
// would become resident beside it.
func (f *file) save(c *commit) error {
	const large = 8 << 20

	var resident int64

	err := f.db.Update(func(tx *bbolt.Tx) error {
		if f.touched += len(c.values); tx.Size() > large && f.touched >= maxValues {
			resident, f.touched = tx.Size(), 0
		}

		return c.apply(tx)
	})
	if err != nil {
		return fmt.Errorf("writing %s: %w; nothing that was confirmed is lost, so make room or mend that, and start the server again", f.db.Path(), err)
	}

	if resident > 0 {
		_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, f.db.Info().Data, uintptr(resident), syscall.MADV_DONTNEED) // it is only advice
	}

	return nil
}

// apply also keeps the sum of all values' checksums. bbolt has none for its pages, and a damaged one can hide entries.
func (c *commit) apply(tx *bbolt.Tx) error {
	bucket, sum := tx.Bucket(resourceBucket), binary.BigEndian.Uint32(tx.Bucket(metaBucket).Get(sumKey))

	// bbolt splits its pages only at the end, so many keys out of order would each move all the others.
	for _, k := range slices.SortedFunc(maps.Keys(c.values), key.compare) {
		name, value := []byte(k.namespace+"/"+k.typ+"/"+k.id), c.values[k]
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

func (f *file) close() error { return f.db.Close() }
