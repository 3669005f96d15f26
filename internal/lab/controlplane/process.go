package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
)

// runProcess runs a program until ctx ends. Any earlier exit is an error.
func (p *Plane) runProcess(ctx context.Context, path string, args []string) error {
	// The parent-death signal follows the thread that started the child, so that thread must outlive it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	log, err := os.OpenFile(filepath.Join(p.options.LogDir, filepath.Base(path)+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}

	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = p.options.Dir, log, log
	// None of the user's ETCD_ or proxy settings may reach it. Less garbage collection shortens the start.
	cmd.Env = []string{"GOGC=200"}
	// With a group of its own, a Ctrl-C reaches only the lab, which then stops things in order.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}

	if err = cmd.Run(); err == nil {
		err = errors.New("exit status 0")
	}

	return errors.Join(fmt.Errorf("%s ended, see %s: %w", filepath.Base(path), log.Name(), err), log.Close())
}
