package wipeagent

import (
	"debug/elf"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// libraryDir is where an image has its libraries.
const libraryDir = "libraries"

// librariesOf returns this host's loader and C library, unless the program is static. A plain `go install` links it to them, since
// its flag parser imports net, and an image has nothing but what is put into it.
func librariesOf(program *elf.File) ([]file, error) {
	i := slices.IndexFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
	if i < 0 {
		return nil, nil
	}

	text, err := io.ReadAll(program.Progs[i].Open())
	if err != nil {
		return nil, err
	}

	loader := strings.TrimRight(string(text), "\x00")

	resolved, err := filepath.EvalSymlinks(loader)
	if err != nil {
		return nil, err
	}

	data, err := os.ReadFile(resolved)
	if err != nil {
		return nil, err
	}

	needed, err := program.ImportedLibraries()
	if err != nil {
		return nil, err
	}

	files := []file{{strings.TrimPrefix(loader, "/"), data}}

	// The parts of a C library lie beside its loader.
	for _, library := range needed {
		if data, err = os.ReadFile(filepath.Join(filepath.Dir(resolved), library)); err != nil {
			return nil, err
		}

		files = append(files, file{libraryDir + "/" + library, data})
	}

	return files, nil
}
