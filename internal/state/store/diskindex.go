package store

import (
	"maps"
	"slices"

	"github.com/cosi-project/runtime/pkg/resource"
	"github.com/cosi-project/runtime/pkg/state"

	"cleanslate.dev/cleanslate/api/resources"
	"cleanslate.dev/cleanslate/internal/domain/disk"
)

// diskTerm stands for a label in a query, but no resource carries it: a Machine has a value for each of its disks.
const diskTerm = resources.Prefix + "disk-key"

// WithDisk limits a list of Machines or OwnedDisks to those with a disk that has one of these keys. It looks at no others.
func WithDisk(keys []string) state.ListOption {
	return state.WithLabelQuery(resource.LabelIn(diskTerm, keys))
}

// diskIndex has the IDs of the resources with each key.
type diskIndex map[shelf]map[resource.ID]struct{}

func diskKeys(res resource.Resource) []string {
	var keys []string

	switch typed := res.(type) {
	case *resources.Machine:
		for _, path := range typed.TypedSpec().Value.GetDisks() {
			keys = append(keys, disk.KeysOf(path)...)

			if key := disk.LocalKey(path); key != "" {
				keys = append(keys, key)
			}
		}
	case *resources.OwnedDisk:
		if key := disk.GlobalKey(typed.TypedSpec().Value.GetIdentity()); key != "" {
			keys = append(keys, key)
		}
	}

	return keys
}

// replace follows a change of a resource. Either version may be nil.
func (x diskIndex) replace(old, res resource.Resource) {
	for _, key := range diskKeys(old) {
		s := shelf{typ: old.Metadata().Type(), value: key}

		if delete(x[s], old.Metadata().ID()); len(x[s]) == 0 {
			delete(x, s)
		}
	}

	for _, key := range diskKeys(res) {
		s := shelf{typ: res.Metadata().Type(), value: key}
		if x[s] == nil {
			x[s] = map[resource.ID]struct{}{}
		}

		x[s][res.Metadata().ID()] = struct{}{}
	}
}

// withDisk answers a query that WithDisk has made, and tells whether it is one. The caller has the lock.
func (x *index) withDisk(typ resource.Type, queries resource.LabelQueries) ([]resource.Resource, bool) {
	if len(queries) != 1 || len(queries[0].Terms) != 1 || queries[0].Terms[0].Key != diskTerm {
		return nil, false
	}

	ids := map[resource.ID]struct{}{}
	for _, key := range queries[0].Terms[0].Value {
		maps.Copy(ids, x.disks[shelf{typ: typ, value: key}])
	}

	found := make([]resource.Resource, 0, len(ids))
	for _, id := range slices.Sorted(maps.Keys(ids)) {
		found = append(found, x.find(resource.NewMetadata(resources.DefaultNamespace, typ, id, resource.VersionUndefined)))
	}

	return found, true
}
