// Package container runs the program of an imported image, confined to one machine's folder.
package container

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"
)

// unpacked has each image by the hash of its archive, so that a thousand machines share one copy.
var unpacked sync.Map

// Image is the files of an image, by their absolute paths.
type Image struct {
	Files map[string][]byte
	Arch  string
	name  string
}

// Images is those that a machine has in memory. Its zero value is empty.
type Images struct {
	byName map[string]Image
	mu     sync.Mutex
}

// Find returns the image of a name.
func (s *Images) Find(name string) (Image, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()

	image, ok := s.byName[name]

	return image, ok
}

// Import takes an archive in the format of `docker save`, and returns the image's name.
func (s *Images) Import(archive []byte) (string, error) {
	once, _ := unpacked.LoadOrStore(xxhash.Sum64(archive), sync.OnceValues(func() (Image, error) { return read(archive) }))

	image, err := once.(func() (Image, error))()
	if err != nil {
		return "", err
	}

	s.mu.Lock()
	defer s.mu.Unlock()

	if s.byName == nil {
		s.byName = map[string]Image{}
	}

	s.byName[image.name] = image

	return image.name, nil
}

// read makes the checks that containerd makes.
func read(archive []byte) (Image, error) {
	var (
		manifests []struct {
			Config           string
			RepoTags, Layers []string
		}
		config struct {
			Architecture, OS string
			RootFS           struct {
				DiffIDs []string `json:"diff_ids"`
			}
		}
	)

	outer := map[string][]byte{}

	if err := errors.Join(unpack(archive, outer), json.Unmarshal(outer["/manifest.json"], &manifests)); err != nil || len(manifests) == 0 || len(manifests[0].RepoTags) == 0 {
		return Image{}, errors.Join(errors.New("unrecognized image format"), err)
	}

	manifest := manifests[0]

	if err := json.Unmarshal(outer["/"+manifest.Config], &config); err != nil || config.OS != "linux" {
		return Image{}, errors.Join(errors.New("the image's configuration is not one for Linux"), err)
	}

	image := Image{Files: map[string][]byte{}, Arch: config.Architecture, name: manifest.RepoTags[0]}

	var digests []string

	for _, layer := range manifest.Layers {
		digests = append(digests, fmt.Sprintf("sha256:%x", sha256.Sum256(outer["/"+layer])))

		if err := unpack(outer["/"+layer], image.Files); err != nil {
			return Image{}, err
		}
	}

	if !slices.Equal(digests, config.RootFS.DiffIDs) {
		return Image{}, errors.New("wrong diff id calculated on extraction")
	}

	return image, nil
}

func unpack(archive []byte, into map[string][]byte) error {
	for reader := tar.NewReader(bytes.NewReader(archive)); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}

		if err == nil {
			into[path.Join("/", header.Name)], err = io.ReadAll(reader)
		}

		if err != nil {
			return err
		}
	}
}
