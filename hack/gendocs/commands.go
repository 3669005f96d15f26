package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"cleanslate.dev/cleanslate/internal/cli"
)

func commands() string {
	var (
		root    = cli.Tree()
		index   = [][]string{{"Command", "Job"}}
		details strings.Builder
	)

	for _, command := range leaves(root) {
		name := strings.TrimPrefix(command.CommandPath(), root.Name()+" ")
		index = append(index, []string{fmt.Sprintf("[`%s`](#%s)", name, strings.ReplaceAll(name, " ", "-")), command.Short})

		fmt.Fprintf(&details, "\n## %s\n\n%s.\n\nUsage: `%s %s`\n\n%s", name, command.Short, command.Parent().CommandPath(), command.Use, flagTable(command.LocalFlags()))
		fmt.Fprintf(&details, "```sh\n%s\n```\n", strings.ReplaceAll(strings.TrimSpace(command.Example), "\n  ", "\n"))
	}

	// The defaults of these are those of whoever runs this program.
	root.PersistentFlags().VisitAll(func(f *pflag.Flag) { f.DefValue = "" })

	return table(index...) + "\nEvery command takes these flags:\n\n" + strings.TrimSuffix(flagTable(root.PersistentFlags()), "\n") + details.String()
}

func leaves(command *cobra.Command) []*cobra.Command {
	if !command.HasSubCommands() {
		return []*cobra.Command{command}
	}

	var all []*cobra.Command

	for _, child := range command.Commands() {
		if !child.Hidden {
			all = append(all, leaves(child)...)
		}
	}

	return all
}

func flagTable(flags *pflag.FlagSet) string {
	rows := [][]string{{"Flag", "Meaning"}}

	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}

		value, usage := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + strings.ToUpper(strings.TrimSuffix(value, "Array")))

		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}

		if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, f.DefValue) {
			usage += ". Default: " + code(f.DefValue)
		}

		rows = append(rows, []string{code(name), capitalize(usage)})
	})

	if len(rows) == 1 {
		return ""
	}

	return table(rows...) + "\n"
}
