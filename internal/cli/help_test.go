package cli

import (
	"bytes"
	"runtime"
	"strings"
	"testing"
	"weak"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func eachCommand(command *cobra.Command, visit func(*cobra.Command)) {
	visit(command)

	for _, child := range command.Commands() {
		eachCommand(child, visit)
	}
}

func TestEveryCommandHasAnExampleThatItAccepts(t *testing.T) {
	eachCommand(newApp(Streams{}).root, func(command *cobra.Command) {
		require.NotEmpty(t, command.Example, command.CommandPath())

		for line := range strings.Lines(command.Example) {
			words := strings.Fields(strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(">|&", r) })[0])

			found, rest, err := newApp(Streams{}).root.Find(words[1:])
			require.NoError(t, err, line)
			require.NoError(t, found.ParseFlags(rest), line)
			assert.NoError(t, found.ValidateArgs(found.Flags().Args()), line)
			assert.False(t, found.HasSubCommands(), line)
		}
	})
}

func TestAMisspeltShellGetsNoCompletionScript(t *testing.T) {
	var out bytes.Buffer

	assert.Zero(t, Run(t.Context(), []string{"completion", "bash"}, Streams{Out: &out, Err: &out}))
	assert.Contains(t, out.String(), "complete -o default -F __start_cleanslate cleanslate")
	assert.NotZero(t, Run(t.Context(), []string{"completion", "bsah"}, Streams{Out: &out, Err: &out}))
}

func TestAShellIsOfferedTheValuesOfFlags(t *testing.T) {
	for line, want := range map[string]string{"__complete owed -o": "text\njson\n", "--data-dir none __completeNoDesc token --role": "reader\noperator\nadmin\n"} {
		var out bytes.Buffer

		assert.Zero(t, Run(t.Context(), append(strings.Fields(line), ""), Streams{Out: &out, Err: &out}))
		assert.Contains(t, out.String(), want)
	}
}

func TestACommandThatHasRunIsNotKeptInMemory(t *testing.T) {
	out := &bytes.Buffer{}
	kept := weak.Make(out)

	require.Zero(t, Run(t.Context(), []string{"version"}, Streams{Out: out, Err: out}))
	runtime.GC()
	assert.Nil(t, kept.Value())
}
