package labtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// Process is a program that runs until the test ends, at the latest.
type Process struct {
	cmd   *exec.Cmd
	ended chan struct{}
	log   string
}

// Run starts a program with nothing of the user's environment. If the test fails, its output is shown.
func Run(t testing.TB, program string, args ...string) *Process {
	SkipIfShort(t)

	p := &Process{cmd: exec.Command(program, args...), ended: make(chan struct{}), log: filepath.Join(t.TempDir(), "log")} //nolint:noctx // Kill ends it

	log, err := os.Create(p.log)
	require.NoError(t, err)

	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = []string{"AWS_EC2_METADATA_DISABLED=true"}, log, log
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}

	require.NoError(t, p.cmd.Start())
	require.NoError(t, log.Close())

	go func() {
		defer close(p.ended)

		_ = p.cmd.Wait() // Wait has the exit code
	}()

	t.Cleanup(func() {
		if p.Kill(); t.Failed() && filepath.Base(program) != "etcd" {
			t.Logf("%s said:\n%s", program, p.Output())
		}
	})

	return p
}

// Signal sends a signal, unless the program has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Freeze returns when all of the program's threads stand still. SIGCONT ends that.
func (p *Process) Freeze(t testing.TB) {
	p.Signal(syscall.SIGSTOP)
	require.NoError(t, unix.Waitid(unix.P_PID, p.cmd.Process.Pid, &unix.Siginfo{}, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil))
}

// Kill is kill -9, and returns when the program has ended.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.ended
}

// Wait returns the exit code.
func (p *Process) Wait() int {
	<-p.ended

	return p.cmd.ProcessState.ExitCode()
}

// Output returns all that the program has printed.
func (p *Process) Output() string {
	text, _ := os.ReadFile(p.log) // it is made before the program starts

	return string(text)
}
