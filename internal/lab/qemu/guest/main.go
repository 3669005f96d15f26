//go:build linux

// Command guest sets the scene inside a real Talos machine, from a debug container. Each argument is one step.
package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

func main() {
	err := run(os.Args[1:])
	if err != nil {
		fmt.Println(err)
	}

	// Talos drops output that is unread when a container ends.
	fmt.Println("end")

	_, _ = io.Copy(io.Discard, os.Stdin)

	if err != nil {
		os.Exit(1)
	}
}

func run(steps []string) error {
	// Its steps write to disks, so it runs nowhere else.
	if release, err := os.ReadFile("/host/etc/os-release"); err != nil || !bytes.Contains(release, []byte("Talos")) {
		return errors.New("this is no debug container on Talos")
	}

	if err := errors.Join(syscall.Chroot("/host"), os.Chdir("/"), os.Setenv("PATH", "/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin")); err != nil {
		return err
	}

	for _, step := range steps {
		verb, rest, _ := strings.Cut(step, " ")
		first, rest, _ := strings.Cut(rest, " ")

		if err := do(verb, first, rest); err != nil {
			return fmt.Errorf("%s: %w", step, err)
		}
	}

	return nil
}

func do(verb, first, rest string) error {
	switch verb {
	case "run":
		command := exec.CommandContext(context.Background(), first, strings.Fields(rest)...)
		command.Stdout, command.Stderr = os.Stdout, os.Stdout

		return command.Run()
	case "write":
		return errors.Join(os.MkdirAll(filepath.Dir(first), 0o700), os.WriteFile(first, []byte(rest), 0o600))
	case "copy":
		data, err := os.ReadFile(first)
		if err != nil {
			return err
		}

		return os.WriteFile(rest, data, 0o600)
	case "link":
		return os.Symlink(first, rest)
	case "allocate":
		size, err := strconv.Atoi(rest)
		if err != nil {
			return err
		}

		return os.WriteFile(first, make([]byte, size), 0o600)
	case "mount":
		return mount(first, first, rest)
	case "fill":
		return fill(first, rest)
	default:
		return errors.New("unknown step")
	}
}

func mount(source, filesystem, dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}

	return syscall.Mount(source, dir, filesystem, 0, "")
}

// fill mounts an XFS for as long as it takes to write a file.
func fill(device, line string) error {
	const dir = "/run/fill"

	if err := mount(device, "xfs", dir); err != nil {
		return err
	}

	return errors.Join(os.WriteFile(dir+"/data", bytes.Repeat([]byte(line+"\n"), 1<<15), 0o600), syscall.Unmount(dir, 0))
}
