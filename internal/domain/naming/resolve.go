package naming

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/siderolabs/gen/xslices"

	"cleanslate.dev/cleanslate/api/pb"
)

// Purpose is what a machine is named for. Its value is the fewest characters of a UUID that name one.
type Purpose int

// The purposes. A mistyped hostname such as db01 may be the start of some UUID, so a change takes more than a look does.
const (
	ToRead   Purpose = 4
	ToChange Purpose = shortLength
)

// The reasons for which a text names no machine.
var (
	ErrNotFound  = errors.New("not found")
	ErrAmbiguous = errors.New("is ambiguous")
)

// Resolve returns the UUID of the one machine that a text names, in any letter case. No kind of name counts for more than
// another, and none is guessed at. The cluster may be empty; if not, it chooses among several machines that fit.
func Resolve(machines []*pb.MachineSummary, text, cluster string, purpose Purpose) (string, error) {
	if IsUUID(text) {
		return strings.ToLower(text), nil
	}

	fitting := xslices.Filter(machines, func(m *pb.MachineSummary) bool { return isCalled(m, text) || startsWith(m, text) })
	if inCluster := xslices.Filter(fitting, func(m *pb.MachineSummary) bool { return m.Cluster == cluster }); cluster != "" && len(inCluster) > 0 {
		fitting = inCluster
	}

	if !slices.ContainsFunc(fitting, func(m *pb.MachineSummary) bool { return isCalled(m, text) }) {
		if err := checkNoHostnameMeant(machines, fitting, text, purpose); err != nil {
			return "", err
		}
	}

	if slices.ContainsFunc(fitting, func(m *pb.MachineSummary) bool { return m.Id != fitting[0].Id }) {
		return "", fmt.Errorf("machine %q %w; give the UUID of one of these:%s", text, ErrAmbiguous, candidates(fitting))
	}

	return fitting[0].Id, nil
}

// checkNoHostnameMeant returns nil if a text that is no machine's name may be taken for the start of these machines' UUIDs.
func checkNoHostnameMeant(all, fitting []*pb.MachineSummary, text string, purpose Purpose) error {
	former := xslices.Filter(all, func(m *pb.MachineSummary) bool { return text != "" && strings.EqualFold(m.FormerHostname, text) })

	switch {
	case len(former) > 0:
		return fmt.Errorf("machine %q %w; if you mean one that had this hostname before, give its UUID:%s", text, ErrNotFound, candidates(former))
	case len(fitting) == 0:
		return fmt.Errorf("machine %q %w; see `cleanslate machine list`", text, ErrNotFound)
	case len(text) < int(purpose):
		return fmt.Errorf("machine %q %w; if that is the start of a UUID, give at least %d characters:%s", text, ErrNotFound, purpose, candidates(fitting))
	default:
		return nil
	}
}

// MayMean tells whether a text names a machine or has named it, be it among others. It is for lists of machines to protect.
func MayMean(id string, machine *pb.MachineSpec, text string) bool {
	m := Identify(id, machine, "")
	m.Addresses = []string{machine.GetConfiguredAddress(), machine.GetMaintenanceAddress()}

	return text != "" && (isCalled(m, text) || strings.EqualFold(m.FormerHostname, text) || (len(text) >= int(ToRead) && startsWith(m, text)))
}

func isCalled(m *pb.MachineSummary, text string) bool {
	return text != "" && (strings.EqualFold(m.Hostname, text) || slices.ContainsFunc(m.Addresses, func(address string) bool { return isAddress(address, text) }))
}

func startsWith(m *pb.MachineSummary, text string) bool {
	return text != "" && strings.HasPrefix(m.Id, strings.ToLower(text))
}

// isAddress compares an address that has a port with a text that may have none.
func isAddress(address, text string) bool {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return false
	}

	if textHost, textPort, err := net.SplitHostPort(text); err == nil {
		return textPort == port && canonicalHost(textHost) == canonicalHost(host)
	}

	return canonicalHost(text) == canonicalHost(host)
}

func canonicalHost(host string) string {
	if ip, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return ip.String()
	}

	return strings.ToLower(host)
}

// candidates gives each of the first few machines a line.
func candidates(machines []*pb.MachineSummary) string {
	const most = 10

	var lines []string

	for i, m := range machines {
		if slices.ContainsFunc(machines[:i], func(earlier *pb.MachineSummary) bool { return earlier.Id == m.Id }) {
			continue
		}

		if len(lines) == most {
			lines = append(lines, fmt.Sprintf("and %d more", len(machines)-i))

			break
		}

		facts := []string{m.Id, m.Hostname, strings.Join(m.Addresses, ","), m.Cluster, m.State}
		lines = append(lines, strings.Join(slices.DeleteFunc(facts, func(fact string) bool { return fact == "" }), "  "))
	}

	return "\n  " + strings.Join(lines, "\n  ")
}

// SplitDisk parts the ID of an owned disk, MACHINE.ENTRY.NUMBER, after its machine. The rest starts with its dot.
func SplitDisk(id string) (machine, rest string, ok bool) {
	if first, _, found := strings.Cut(id, "."); found && IsUUID(first) {
		return first, id[len(first):], true
	}

	parts := strings.Split(id, ".")
	if len(parts) < 3 {
		return "", "", false
	}

	machine = strings.Join(parts[:len(parts)-2], ".")

	return machine, id[len(machine):], true
}
