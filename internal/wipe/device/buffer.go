//go:build linux

package device

import (
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// transfer is the size of one read or write: enough to keep a device's queue full, and soon over on a slow one.
	transfer = 4 << 20
	hugePage = 2 << 20
)

var (
	zeroes = sync.OnceValue(newBuffer)

	// spare is no sync.Pool, which would keep a buffer for each of a server's many cores.
	spare = make(chan []byte, 256)
)

func borrow() []byte {
	select {
	case buffer := <-spare:
		return buffer
	default:
		return newBuffer()
	}
}

func giveBack(buffer []byte) {
	select {
	case spare <- buffer:
	default:
	}
}

// newBuffer returns zeroed memory that is aligned for direct I/O. It asks for huge pages: with small ones, a transfer
// has a thousand segments, and the kernel must cut it into several requests.
func newBuffer() []byte {
	memory := make([]byte, transfer+hugePage)
	skip := hugePage - int(uintptr(unsafe.Pointer(&memory[0]))%hugePage)
	buffer := memory[skip : skip+transfer]

	// Only speed depends on it.
	_ = unix.Madvise(buffer, unix.MADV_HUGEPAGE)

	clear(buffer)

	return buffer
}
