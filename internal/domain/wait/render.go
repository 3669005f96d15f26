package wait

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/siderolabs/gen/xslices"

	"cleanslate.dev/cleanslate/api/pb"
)

// Render fills in a blocker's sentences and commands. One that an earlier release stored has only sentences, and keeps them.
func Render(blocker *pb.Blocker) *pb.Blocker {
	reason := reasons[blocker.GetReason()]
	if reason == nil {
		return blocker
	}

	var text strings.Builder

	for i, part := range strings.Split(reason.Message, "%s") {
		if i > 0 && i <= len(blocker.Subjects) {
			text.WriteString(blocker.Subjects[i-1])
		}

		text.WriteString(part)
	}

	blocker.Summary, blocker.NeedsOperator = text.String(), reason.NeedsOperator

	if blocker.Cause != "" {
		text.WriteString(": " + blocker.Cause)
	}

	for _, note := range blocker.Notes {
		text.WriteString("; " + note)
	}

	for _, remedy := range blocker.Remedies {
		remedy.Command = command(remedy)
	}

	blocker.WaitsFor, blocker.WayOut = text.String(), Sentence(blocker.Remedies...)

	return blocker
}

// Redact replaces what a reader may not see of a blocker.
func Redact(blocker *pb.Blocker, hidden string) {
	switch reason := reasons[blocker.Reason]; {
	case reason == nil:
		blocker.WaitsFor, blocker.WayOut, blocker.Summary, blocker.Cause = hidden, hidden, "", ""
	case reason.Private && blocker.Cause != "":
		blocker.Cause = hidden
		Render(blocker)
	}
}

// Line words a remedy. Its command comes last, so that the rest of the line can be copied.
func Line(remedy *Remedy) string {
	line := command(remedy)
	if line != "" && remedy.Advice != "" {
		return remedy.Advice + ": " + line
	}

	return remedy.Advice + line
}

// Sentence puts some remedies on one line.
func Sentence(remedies ...*Remedy) string { return strings.Join(xslices.Map(remedies, Line), "; ") }

var actions = map[pb.RemedyAction]struct {
	// line has the names of fields in braces.
	line string
	// amends is set if the command takes --teardown, and ofMachine if it takes --machine.
	amends, ofMachine bool
}{
	pb.RemedyAction_REMEDY_ACTION_RESUME:            {"teardown resume {cluster}", true, true},
	pb.RemedyAction_REMEDY_ACTION_RELEASE_HOLD:      {"teardown release {cluster} {name}", true, true},
	pb.RemedyAction_REMEDY_ACTION_SKIP_STEP:         {"teardown skip {cluster} {name}", true, true},
	pb.RemedyAction_REMEDY_ACTION_RETRY_STEP:        {"teardown retry {cluster} {name}", true, true},
	pb.RemedyAction_REMEDY_ACTION_APPROVE:           {"teardown approve {cluster} {machine}", true, false},
	pb.RemedyAction_REMEDY_ACTION_ABANDON:           {"teardown abandon {cluster} {machine}", true, false},
	pb.RemedyAction_REMEDY_ACTION_WRITE_OFF_DISK:    {"disk write-off {disk}", true, false},
	pb.RemedyAction_REMEDY_ACTION_WRITE_OFF_MACHINE: {"machine write-off {machine}", true, false},
	pb.RemedyAction_REMEDY_ACTION_CONFIRM_STOPPED:   {line: "machine confirm stopped {machine}"},
	pb.RemedyAction_REMEDY_ACTION_CONFIRM_GONE:      {line: "machine confirm gone {machine}"},
	pb.RemedyAction_REMEDY_ACTION_REBIND_DISK:       {line: "disk rebind {disk}"},
	pb.RemedyAction_REMEDY_ACTION_ADD_MACHINE:       {line: "machine add {name}"},
	pb.RemedyAction_REMEDY_ACTION_TAKE_OVER:         {line: "machine add {name} --take-over"},
	pb.RemedyAction_REMEDY_ACTION_TRUST_BACKUP:      {line: "machine add {name} --trust-backup"},
}

func command(remedy *Remedy) string {
	if remedy.Action == pb.RemedyAction_REMEDY_ACTION_TALOSCTL {
		return strings.Join(xslices.Map(slices.Concat([]string{"talosctl"}, remedy.Flags, []string{"--nodes", cmp.Or(remedy.Name, "ADDRESS")}), Quote), " ")
	}

	action, known := actions[remedy.Action]
	if !known {
		return remedy.Command
	}

	fields := map[string]string{"{cluster}": remedy.Cluster, "{machine}": remedy.Machine, "{disk}": remedy.Disk, "{name}": cmp.Or(remedy.Name, "ADDRESS")}
	words := append(xslices.Map(strings.Fields(action.line), func(word string) string { return cmp.Or(fields[word], word) }), remedy.Flags...)

	if action.ofMachine && remedy.Machine != "" {
		words = append(words, "--machine", remedy.Machine)
	}

	if action.amends && remedy.Teardown != "" {
		words = append(words, "--teardown", remedy.Teardown)
	}

	return "cleanslate " + strings.Join(xslices.Map(words, Quote), " ")
}

var shellSafe = regexp.MustCompile(`^[\w./:=@+,-]+$`)

// Quote makes one argument of a text, for a command that is pasted into a shell.
func Quote(text string) string {
	if shellSafe.MatchString(text) {
		return text
	}

	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
