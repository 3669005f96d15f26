package cli

import (
	"cmp"
	"errors"
	"math"
	"regexp"
	"time"

	"github.com/spf13/cobra"
)

var withDays = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(\d.*)?$`)

// duration is the value of a flag. It takes days too, as in 90d or 1d12h, and nothing below zero.
type duration time.Duration

func durationFlag(command *cobra.Command, name string, usual time.Duration, usage string) *time.Duration {
	command.Flags().Var((*duration)(&usual), name, usage)

	return &usual
}

func (d *duration) Type() string { return "duration" }

func (d *duration) String() string {
	if *d == 0 {
		return "0" // the help then shows no default
	}

	return time.Duration(*d).String()
}

func (d *duration) Set(text string) error {
	parsed, err := parseDuration(text)
	if err != nil {
		return err
	}

	*d = duration(parsed)

	return nil
}

func parseDuration(text string) (time.Duration, error) {
	days, rest := "0", text
	if parts := withDays.FindStringSubmatch(text); parts != nil {
		days, rest = parts[1], cmp.Or(parts[2], "0")
	}

	inHours, daysErr := time.ParseDuration(days + "h")
	remainder, restErr := time.ParseDuration(rest)

	switch {
	case daysErr != nil || restErr != nil:
		return 0, errors.New("give a duration such as 30s, 15m, 12h or 90d")
	case remainder < 0:
		return 0, errors.New("it must be above zero")
	case inHours > (math.MaxInt64-remainder)/24:
		return 0, errors.New("it is too long")
	default:
		return inHours*24 + remainder, nil
	}
}
