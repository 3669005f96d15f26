package openstack

import (
	"regexp"
	"slices"
	"strings"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/infra/power"
)

// What the hypervisor last reported.
const (
	powerRunning   = 1
	powerPaused    = 3
	powerShutdown  = 4
	powerCrashed   = 6
	powerSuspended = 7
)

var (
	// A soft-deleted server is off, and can be restored with its disks until the cloud reclaims it.
	offStatuses = []string{"SHUTOFF", "SHELVED", "SHELVED_OFFLOADED", "SOFT_DELETED"}
	// A paused or suspended guest keeps its memory and its mounts, and writes on as soon as it is resumed.
	onStatuses = []string{
		"ACTIVE", "BUILD", "HARD_REBOOT", "MIGRATING", "PASSWORD", "PAUSED", "REBOOT", "REBUILD", "RESCUE", "RESIZE",
		"REVERT_RESIZE", "SUSPENDED", "VERIFY_RESIZE",
	}
	// Nova's status stays as it was until a task ends.
	downTasks = []string{"powering-off", "deleting", "soft-deleting"}
	upTasks   = []string{
		"powering-on", "unshelving", "spawning", "restoring", "rescuing", "rebooting_hard", "reboot_pending_hard", "reboot_started_hard",
	}

	plainWord = regexp.MustCompile(`^[A-Za-z_-]{0,40}$`)

	missing = power.Reading{State: power.Gone, Missing: true, Detail: "OpenStack knows no such server"}
)

// server is the little that is needed of Nova's answer. gophercloud's type would fail a page for any odd field.
type server struct {
	ID     string `json:"id"`
	Status string `json:"status"`
	Task   string `json:"OS-EXT-STS:task_state"`
	Power  int    `json:"OS-EXT-STS:power_state"`
	// absent stands for Nova's 404.
	absent bool
}

func (s server) reading() power.Reading {
	if s.absent {
		return missing
	}

	if s.Status == "" || !plainWord.MatchString(s.Status) || !plainWord.MatchString(s.Task) {
		return power.Reading{State: power.Unknown, Detail: "OpenStack names a state that is not known here"}
	}

	state, remark := s.state()

	detail := "OpenStack says " + s.Status
	if s.Task != "" {
		detail += ", " + s.Task
	}

	return power.Reading{State: state, Detail: detail + remark}
}

func (s server) state() (state pb.PowerState, remark string) {
	shelving := strings.HasPrefix(s.Task, "shelving")

	switch {
	case s.Status == "DELETED":
		return power.Gone, ""
	case slices.Contains(downTasks, s.Task):
		return power.Stopping, ""
	case slices.Contains(upTasks, s.Task):
		return power.Running, ""
	case slices.Contains(offStatuses, s.Status):
		// An offloaded server is on no hypervisor, whatever the last one said.
		if s.Status != "SHELVED_OFFLOADED" && slices.Contains([]int{powerRunning, powerPaused, powerSuspended}, s.Power) {
			return power.Unknown, ", but the guest is not off"
		}

		if s.Task == "" || shelving || strings.HasPrefix(s.Task, "image_") {
			return power.Stopped, ""
		}
	case shelving:
		return power.Stopping, ""
	case s.Status == "ACTIVE" && (s.Power == powerShutdown || s.Power == powerCrashed):
		// Nova has seen the guest halt, and stops the server next.
		return power.Stopping, ", but the guest is off"
	case slices.Contains(onStatuses, s.Status):
		return power.Running, ""
	case s.Status == "ERROR" && s.Power == powerRunning:
		return power.Running, ", and the guest runs"
	}

	return power.Unknown, ""
}
