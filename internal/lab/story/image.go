// Package story has the props of the main job, for the demo and the tests: a workload with volumes, and ways to
// judge disk images that owe nothing to the product.
package story

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"os"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"
)

// FillWithNoise overwrites all of an image with random bytes, and returns its Digest.
func FillWithNoise(path string) (string, error) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return "", err
	}

	info, err := file.Stat()
	if err == nil {
		_, err = io.CopyN(file, rand.Reader, info.Size())
	}

	if err = errors.Join(err, file.Close()); err != nil {
		return "", err
	}

	return Digest(path)
}

// WriteAt writes into an image.
func WriteAt(path string, offset int64, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}

	_, err = file.WriteAt(data, offset)

	return errors.Join(err, file.Close())
}

// WriteMBR gives an image an MBR with one partition, of 4 MiB at 1 MiB.
func WriteMBR(path string) error {
	table := make([]byte, 66)
	table[4] = 0x83
	binary.LittleEndian.PutUint32(table[8:], 2048)
	binary.LittleEndian.PutUint32(table[12:], 8192)
	binary.LittleEndian.PutUint16(table[64:], 0xaa55)

	return WriteAt(path, 446, table)
}

// Digest returns a hash of an image, by which to tell that it has changed.
func Digest(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}

	hash := xxhash.New()
	_, err = io.Copy(hash, file)

	return hex.EncodeToString(hash.Sum(nil)), errors.Join(err, file.Close())
}

// NonZeroBytes counts the bytes of some images that are not zero.
func NonZeroBytes(paths ...string) (int, error) {
	total := 0

	for _, path := range paths {
		if err := eachRun(path, func(data []byte) { total += len(data) - bytes.Count(data, []byte{0}) }); err != nil {
			return 0, err
		}
	}

	return total, nil
}

// TracesOfLVM counts the labels, metadata headers and metadata texts of LVM anywhere in an image.
func TracesOfLVM(path string) (int, error) {
	return Count(path, "LABELONE", "LVM2", "physical_volumes")
}

// Count counts some texts anywhere in an image.
func Count(path string, texts ...string) (int, error) {
	traces := 0

	err := eachRun(path, func(data []byte) {
		for _, trace := range texts {
			traces += bytes.Count(data, []byte(trace))
		}
	})

	return traces, err
}

// eachRun visits all of an image but its holes, which read as zero.
func eachRun(path string, visit func([]byte)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}

	buffer := make([]byte, 1<<20)

	for offset := int64(0); err == nil; {
		if offset, err = file.Seek(offset, unix.SEEK_DATA); err == nil {
			var n int

			n, err = file.ReadAt(buffer, offset)
			offset += int64(n)

			visit(buffer[:n])
		}
	}

	if errors.Is(err, io.EOF) || errors.Is(err, unix.ENXIO) {
		err = nil
	}

	return errors.Join(err, file.Close())
}
