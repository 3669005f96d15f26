package blocks

import "cleanslate.dev/cleanslate/internal/lab/drive"

// Writes counts what a device has been sent since the boot.
type Writes struct {
	Requests, Sectors, Discarded uint64
}

// Stats returns the counters of every device, by kernel name.
func (l *Layer) Stats() map[string]Writes {
	l.mu.Lock()
	defer l.mu.Unlock()

	stats := map[string]Writes{loopName: {}}

	for _, d := range l.devices() {
		stats[d.name] = l.written[d.name]
	}

	for _, m := range l.mappers {
		stats[m.name] = l.written[m.name]
	}

	return stats
}

func (l *Layer) count(d device, size uint64) {
	l.add(d.name, size)

	if d.partition != nil {
		l.add(d.disk.Name, size)
	}
}

func (l *Layer) add(name string, size uint64) {
	old := l.written[name]
	l.written[name] = Writes{Requests: old.Requests + 1, Sectors: old.Sectors + size/drive.SectorSize, Discarded: old.Discarded}
}

func (l *Layer) countDiscard(d device) {
	counts := l.written[d.disk.Name]
	counts.Discarded += d.region.Size / drive.SectorSize
	l.written[d.disk.Name] = counts
}
