package main

import (
	"context"
	"debug/elf"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"

	"github.com/siderolabs/talos/pkg/machinery/config"
	"github.com/siderolabs/talos/pkg/machinery/config/generate/secrets"

	"cleanslate.dev/cleanslate/internal/cli"
	"cleanslate.dev/cleanslate/internal/domain/machineconfig"
	"cleanslate.dev/cleanslate/internal/infra/garbage"
	"cleanslate.dev/cleanslate/internal/infra/runqueue"
	"cleanslate.dev/cleanslate/internal/lab/story"
)

// useStandIns has stages run the server from a folder whose wipe agent is only the header of a program. A lab that skips the
// bytes never runs it, and sending the real one to 10,000 machines would take longer than what is timed.
func useStandIns(quickServer bool) (cleanUp func(), err error) {
	server := filepath.Join("bin", "cleanslate")

	if quickServer {
		server = "/proc/self/exe"
	}

	program, err := os.ReadFile(server)
	if err != nil {
		return nil, err
	}

	dir, err := os.MkdirTemp("", "cleanslate-programs-")
	if err != nil {
		return nil, err
	}

	var header elf.Header64

	_, err = binary.Decode(program, binary.NativeEndian, &header)
	header.Phoff, header.Phnum, header.Shoff, header.Shnum, header.Shstrndx = 0, 0, 0, 0, 0
	agent, encodeErr := binary.Append(nil, binary.NativeEndian, header)

	story.Programs = dir

	return func() { story.Programs, _ = "bin", os.RemoveAll(dir) },
		errors.Join(err, encodeErr, os.WriteFile(filepath.Join(dir, "cleanslate"), program, 0o700), os.WriteFile(filepath.Join(dir, "cleanslate-wipe"), agent, 0o700))
}

// runQuickServer is cleanslate, but gives service accounts an ECDSA key.
func runQuickServer(ctx context.Context) int {
	machineconfig.NewBundle = func(clock secrets.Clock, _ *config.VersionContract) (*secrets.Bundle, error) {
		return secrets.NewBundle(clock, config.TalosVersion1_6)
	}

	go garbage.Bound()

	runqueue.Enable()

	return cli.Run(ctx, os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr})
}
