package wipeagent

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
)

const entrypoint = "/" + name

type file struct {
	name string
	data []byte
}

// pack makes an image archive, in the format of `docker save`, of the program and its libraries. Its name has
// their digest, so a machine never runs an older build under it.
func pack(files []file, arch string) (*Agent, error) {
	layer, err := archive(files...)
	if err != nil {
		return nil, err
	}

	digest := sha256.Sum256(layer)
	p := &Agent{Digest: sha256.Sum256(files[0].data), image: fmt.Sprintf("localhost/%s:%x", name, digest[:12])}

	config := fmt.Appendf(nil, `{"architecture":%q,"os":"linux","config":{"Entrypoint":[%q],"Env":[%q]},"rootfs":{"type":"layers","diff_ids":["sha256:%x"]}}`,
		arch, entrypoint, "LD_LIBRARY_PATH=/"+libraryDir, digest)
	manifest := fmt.Appendf(nil, `[{"Config":"config.json","RepoTags":[%q],"Layers":["layer.tar"]}]`, p.image)

	p.archive, err = archive(file{"manifest.json", manifest}, file{"config.json", config}, file{"layer.tar", layer})

	return p, err
}

func archive(files ...file) ([]byte, error) {
	var buffer bytes.Buffer

	writer := tar.NewWriter(&buffer)

	for _, f := range files {
		headerErr := writer.WriteHeader(&tar.Header{Name: f.name, Mode: 0o755, Size: int64(len(f.data))})
		if _, err := writer.Write(f.data); err != nil || headerErr != nil {
			return nil, errors.Join(headerErr, err)
		}
	}

	err := writer.Close()

	return bytes.Clone(buffer.Bytes()), err // the buffer may have grown to twice the size
}
