package wipeagent

import (
	"cmp"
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

	text, textErr := io.ReadAll(program.Progs[i].Open())
	loader := strings.TrimRight(string(text), "\x00")
	resolved, resolveErr := filepath.EvalSymlinks(loader)
	data, readErr := os.ReadFile(loader)
	needed, neededErr := program.ImportedLibraries()

	files, err := []file{{strings.TrimPrefix(loader, "/"), data}}, cmp.Or(textErr, resolveErr, readErr, neededErr)

	// The parts of a C library lie beside its loader.
	for _, library := range needed {
		data, readErr = os.ReadFile(filepath.Join(filepath.Dir(resolved), library))
		files, err = append(files, file{libraryDir + "/" + library, data}), cmp.Or(err, readErr)
	}

	return files, err
}
