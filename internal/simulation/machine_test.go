//go:build simulation

package simulation

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/lab/blocks"
	"cleanslate.dev/cleanslate/internal/wipe/command"
)

// idle is how long a machine may take to notice what the schedule has written to a disk.
const idle = 5 * time.Second

// changing has the calls that change a machine.
var changing = []string{
	"ApplyConfiguration", "BlockDeviceWipe", "Bootstrap", "ContainerRun", "EtcdLeaveCluster", "EtcdRecover", "EtcdRemoveMemberByID", "Import",
	"MetaDelete", "MetaWrite", "Reboot", "Reset", "Shutdown", "Upgrade",
}

var errLost = status.Error(codes.Unavailable, "the connection was lost")

// machine is a lab's machine, and what the schedule knows of it.
type machine struct {
	*lab.Machine
	name, uuid, address string
	// quick and full are owned while it is a member.
	quick, full, spared *disk
	disks               []*disk
	// replacement has taken the place of quick, and the operator wants it owned instead.
	replacement *disk

	controlPlane, member bool
	retiring             bool
	// mayReset is set once the operator has asked for something that ends in a reset.
	mayReset bool
	// reserved keeps faults away from its power, and lost is set while it is off for good, as far as the operator knows.
	reserved, lost bool
	// interrupted is set once a fault has taken its power, and writtenOff once the operator has given up on its reset.
	interrupted, writtenOff bool
	containers              int
}

func (m *machine) String() string { return m.name }

func (m *machine) owned() []*disk { return []*disk{m.quick, m.full} }

func (s *schedule) startLab(count int, talos string) {
	var spec lab.Spec

	for i := 1; i <= count; i++ {
		m := &machine{name: fmt.Sprint("machine-", i), uuid: fmt.Sprintf("abcdef00-0000-4000-8000-%012d", i), address: fmt.Sprintf("127.0.1.%d:50000", i)}
		m.quick, m.full, m.spared = m.addDisk("sdb", "quick"), m.addDisk("sdc", "full"), m.addDisk("sdd", "spared")
		disks := []lab.DiskSpec{{Name: "sda", Size: blocks.TinySystemSize, Serial: "system-" + m.name, System: true, Discard: true}}

		for _, d := range m.disks {
			disks = append(disks, lab.DiskSpec{Name: d.slot, Size: diskSize, Serial: d.serial})
		}

		s.machines = append(s.machines, m)
		spec.Machines = append(spec.Machines, lab.MachineSpec{UUID: m.uuid, Address: m.address, Talos: talos, Arch: "amd64", Disks: disks})
	}

	var err error

	s.lab, err = lab.Start(s.ctx, lab.Options{Dir: filepath.Join(s.dir, "lab"), Spec: spec, NoKubernetes: true, Idle: idle, NoYAML: true, Logger: s.logger("lab")})
	s.must(err)

	for _, m := range s.machines {
		m.Machine = s.lab.Machine(m.uuid)

		m.Intercept(func(method string, handle func() error) error { return s.answer(m, method, handle) })
		m.RunInline(func(ctx context.Context, args []string, in io.Reader, out io.Writer) int {
			return s.runAgent(ctx, m, args, in, out)
		})
		s.fill(m.spared)
	}
}

func (s *schedule) machine(uuid string) *machine {
	for _, m := range s.machines {
		if m.uuid == uuid {
			return m
		}
	}

	return nil
}

// answer is around each call at a machine.
func (s *schedule) answer(m *machine, method string, handle func() error) error {
	s.log(m, "is called:", method)

	if !slices.Contains(changing, method) {
		return handle()
	}

	// While the call is on its way, the state may move on. A configuration would also outdate what the state claims so far.
	if method == "BlockDeviceWipe" || method == "ApplyConfiguration" {
		s.audit()
	}

	time.Sleep(s.upTo(20 * time.Millisecond))

	if s.reach(beforeCall, m) {
		return errLost
	}

	s.beforeCall(m, method)
	err := handle()
	s.afterCall(m, method, err)

	s.log(m, "has answered:", method, status.Code(err))

	if s.reach(afterCall, m) {
		return errLost
	}

	return err
}

// runAgent runs the real wipe agent. Each of its events takes time, in which anything may happen.
func (s *schedule) runAgent(ctx context.Context, m *machine, args []string, in io.Reader, out io.Writer) int {
	s.log(m, "runs the agent:", args[2:])
	s.beforeAgent(m, args)

	events := writerFunc(func(event []byte) (int, error) {
		s.inspect(m)
		time.Sleep(s.upTo(100 * time.Millisecond))
		s.reach(inAgent, m)

		return out.Write(event)
	})

	return command.Program{Version: "simulation", In: in, Out: events, Err: out}.Run(ctx, args)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func (s *schedule) bootFromISO(m *machine) {
	s.reserve(m)
	s.log(m, "boots from an ISO")
	s.must(errors.Join(m.PowerOff(), m.PowerOn(true)))

	m.reserved = false
}
