package cli

import (
	"bufio"
	"bytes"
	context "context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// plain keeps what a machine or a cluster calls something from steering the terminal.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && !unicode.IsGraphic(r) {
			return unicode.ReplacementChar
		}

		return r
	}, text)
}

// say prints a line for people. If nobody can read it, there is nobody to tell either.
func say(w io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintln(w, plain(fmt.Sprintf(format, args...)))
}

func table(w io.Writer, indent string, rows ...[]string) {
	var text bytes.Buffer

	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)

	for _, row := range rows {
		for _, cell := range row {
			_, _ = io.WriteString(columns, strings.ReplaceAll(plain(cell), "\n", " ")+"\t") // into memory
		}

		_, _ = io.WriteString(columns, "\n")
	}

	_ = columns.Flush()

	for line := range strings.Lines(text.String()) {
		say(w, "%s%s", indent, strings.TrimRight(line, " \n"))
	}
}

// show prints a message as JSON if that was asked for, and else calls text.
func (a *app) show(message proto.Message, text func()) error {
	if a.format != "json" {
		text()

		return nil
	}

	data, err := protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(message)
	if err != nil {
		return err
	}

	return a.printJSON(data)
}

func (a *app) printJSON(data json.RawMessage) error {
	encoder := json.NewEncoder(a.Out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)

	return encoder.Encode(data)
}

// narration is where a command tells what it does: with -o json, standard output has only the result.
func (a *app) narration() io.Writer {
	if a.format == "json" {
		return a.Err
	}

	return a.Out
}

// confirm asks a question, and fails unless the answer is yes.
func (a *app) confirm(ctx context.Context, yes bool, question string) error {
	if yes {
		return nil
	}

	_, _ = fmt.Fprintf(a.Err, "\n%s [y/N] ", plain(question))

	answers := make(chan string, 1)

	go func() {
		line, _ := bufio.NewReader(a.In).ReadString('\n') // no answer is no
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()

	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
	}

	return errors.New("not confirmed, so nothing was changed; answer yes, or give --yes")
}

// word turns an enum's name into its last word or words, in lower case.
func word(value fmt.Stringer, prefix string) string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(value.String(), prefix)), "_", " ")
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}

	return fmt.Sprintf("%d %ss", n, noun)
}
