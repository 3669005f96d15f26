package blocks

import (
	"encoding/json"

	"github.com/siderolabs/talos/pkg/machinery/constants"
)

// Meta returns the keys in META. A machine without that partition has none.
func (l *Layer) Meta() (map[uint8]string, error) {
	keys := map[uint8]string{}

	stored, err := l.load(constants.MetaPartitionLabel)
	if stored == nil {
		return keys, err
	}

	return keys, json.Unmarshal(stored, &keys)
}

// SaveMeta stores the keys. Without a META partition it stores nothing and succeeds, as Talos does.
func (l *Layer) SaveMeta(keys map[uint8]string) error {
	data, err := json.Marshal(keys)
	if err != nil {
		return err
	}

	l.mu.Lock()
	defer l.mu.Unlock()

	if l.systemDisk() == nil {
		return nil
	}

	return l.save(constants.MetaPartitionLabel, data)
}
