//go:build simulation

package simulation

import (
	"context"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"cleanslate.dev/cleanslate/internal/infra/act"
	"cleanslate.dev/cleanslate/internal/server"
	"cleanslate.dev/cleanslate/internal/simulation/memetcd"
	"cleanslate.dev/cleanslate/internal/simulation/seeded"
	"cleanslate.dev/cleanslate/internal/state/datadir"
	"cleanslate.dev/cleanslate/internal/state/replica"
)

const etcdAddress = "127.0.2.1:2379"

var errKilled = errors.New("the server has been killed")

// servers is one server with a file, or two on etcd.
type servers struct {
	places []server.Place
	// running is side by side with places, and leader the process that has last done anything.
	running []*process
	leader  *process
	started int
	down    bool
}

// process is one run of a server.
type process struct {
	seeded.Process
	name   string
	index  int
	cancel context.CancelFunc
	killed bool
	// file is the state as it was at the kill.
	file  []byte
	ended chan struct{}
}

func serverAddress(index int) string { return fmt.Sprintf("127.0.3.%d:8080", index+1) }

func (s *schedule) placeServers(replicated bool) {
	place := server.Place{Dir: datadir.Dir(filepath.Join(s.dir, "server")), KeyFile: filepath.Join(s.dir, "state.key")}
	s.servers.places = []server.Place{place}

	if replicated {
		s.complete(func() {
			listener, err := s.network.Listen("tcp", etcdAddress)
			s.must(err)

			s.etcd = memetcd.Serve(listener)
		})

		place.Etcd = replica.Etcd{URLs: []string{"http://" + etcdAddress}, Prefix: "/cleanslate"}
		second := place
		second.Dir += "-2"
		s.servers.places = []server.Place{place, second}
	}

	s.servers.running = make([]*process, len(s.servers.places))

	// The machines run the agent inline, so the file that is sent to them need only pass for a program.
	header := elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Machine: uint16(elf.EM_X86_64), Version: 1}
	program, err := binary.Append(nil, binary.LittleEndian, header)
	s.must(errors.Join(err, os.WriteFile(filepath.Join(s.dir, "cleanslate-wipe"), program, 0o600)))
}

func (s *schedule) startServers() {
	s.servers.down = false

	for i := range s.servers.places {
		s.start(i)
	}
}

func (s *schedule) start(index int) {
	s.servers.started++

	ctx, cancel := context.WithCancel(s.ctx)
	p := &process{name: fmt.Sprint("server-", s.servers.started), index: index, cancel: cancel, ended: make(chan struct{})}
	place := s.servers.places[index]
	s.servers.running[index] = p

	p.Process = s.spawn(p.name, func() {
		defer close(p.ended)

		err := server.Run(ctx, server.Options{
			Place: place, Listen: serverAddress(index), AgentDir: s.dir, Log: s.logger(p.name), Ready: func(string) {},
			Hook: func(point act.Point) error { return s.pass(p, point) },
		})

		switch {
		case !p.killed:
			s.violate("the server has ended: %v", err)
		case p.file != nil:
			s.must(os.WriteFile(place.Dir.Path(datadir.State), p.file, 0o600))
		}
	})
}

// logger is no part of the digest, since errors name files.
func (s *schedule) logger(name string) *zap.Logger {
	if s.trace == nil {
		return zap.NewNop()
	}

	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{NameKey: "name", MessageKey: "message", EncodeDuration: zapcore.StringDurationEncoder})

	return zap.New(zapcore.NewCore(encoder, zapcore.AddSync(s.trace), zap.InfoLevel)).Named("             " + name + " logs")
}

// pass is called before and after each write and each outside act of a server.
func (s *schedule) pass(p *process, point act.Point) error {
	if p.killed {
		return errKilled
	}

	s.servers.leader = p
	s.log(p.name, point)

	if point.After && claimsSomething(point.Act) {
		s.audit()
	}

	// An operator's decision on a disk is checked long before it is stored.
	if point.Actor == "" && !point.After && strings.HasPrefix(point.Act, "updating OwnedDisks") {
		time.Sleep(s.upTo(3 * time.Second))
	}

	s.reach(atServer, nil)

	if p.killed {
		return errKilled
	}

	return nil
}

// kill is kill -9. The server's goroutines still wind down, but reach nobody, and what they store is taken back.
func (s *schedule) kill(p *process) {
	if p == nil || p.killed {
		return
	}

	s.audit()

	// A replica has no such file.
	p.file, _ = os.ReadFile(s.servers.places[p.index].Dir.Path(datadir.State))
	p.killed = true

	s.log(p.name, "is killed")
	s.network.Kill(p.name)
	p.cancel()
}

// restart starts a killed server again, unless all have been stopped meanwhile.
func (s *schedule) restart(p *process, after time.Duration) {
	<-p.ended
	time.Sleep(after)

	if !s.servers.down && s.servers.running[p.index] == p {
		s.start(p.index)
	}
}

func (s *schedule) stopServers() {
	s.servers.down = true

	for _, p := range s.servers.running {
		s.kill(p)
	}

	for _, p := range s.servers.running {
		if p != nil {
			<-p.ended
		}
	}
}
