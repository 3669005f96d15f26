package report

import (
	"fmt"
	"time"
)

// meter is one device's progress, with its speed.
type meter struct {
	device string
	size   int64
	// reached exceeds verified once a wipe has gone on past a bad sector.
	reached, verified int64
	running           bool

	// began and from are the first progress seen, since a resumed wipe does not start at 0.
	began time.Time
	from  int64
}

// advance reports whether another tenth is done, which is as often as a log wants to hear.
func (m *meter) advance(reached int64) bool {
	if !m.running {
		m.running, m.began, m.from, m.reached = true, time.Now(), reached, reached
	}

	before := m.percent()
	m.reached = reached

	return m.percent()/10 > before/10 && reached < m.size
}

func (m *meter) percent() int { return int(100 * float64(m.reached) / float64(max(m.size, 1))) }

func (m *meter) String() string {
	text := fmt.Sprintf("%s: %d%%", m.device, m.percent())

	if m.reached > m.from {
		rate := float64(m.reached-m.from) / time.Since(m.began).Seconds()
		left := time.Duration(float64(m.size-m.reached)/rate) * time.Second
		text += fmt.Sprintf(", %s/s, %s left", size(int64(rate)), left)
	}

	return text
}
