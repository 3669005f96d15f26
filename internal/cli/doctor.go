package cli

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/domain/naming"
	"cleanslate.dev/cleanslate/internal/service/doctor"
	"cleanslate.dev/cleanslate/internal/version"
)

// A server that has not named its version by then counts as unreachable.
const greetingTimeout = 15 * time.Second

func (a *app) doctor() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use: "doctor [ADDRESS|MACHINE...]", Short: "Check the server and the machines, and say what to do about each finding; changes nothing", Args: arguments(0, -1),
		RunE: func(command *cobra.Command, args []string) error {
			var (
				findings doctor.Findings
				known    inventory
			)

			err := a.online(func(ctx context.Context, c *client.Client, addresses []string) (err error) {
				findings, known, err = diagnose(ctx, c, addresses)

				return err
			})(command, args)
			if err != nil && command.Context().Err() != nil {
				return err
			}

			if err != nil {
				// An error names its cause and, after a semicolon, what to do.
				message, remedy, _ := strings.Cut(err.Error(), "; ")
				findings = append(findings, doctor.NoServer(message, cmp.Or(remedy, "check the endpoint and the key, which `cleanslate env` prints on the server"))...)
			}

			if err = a.show(&pb.DiagnoseResponse{Findings: findings}, func() { a.printDiagnosis(known.Names, findings) }); err != nil {
				return err
			}

			if doctor.Count(findings, pb.Diagnosis_SEVERITY_ERROR) > 0 {
				return errReported
			}

			return nil
		},
	})
}

// diagnose returns what it has found even if it then fails.
func diagnose(ctx context.Context, c *client.Client, addresses []string) (doctor.Findings, inventory, error) {
	greeting, cancel := context.WithTimeout(ctx, greetingTimeout)
	defer cancel()

	server, err := c.GetVersion(greeting, &pb.GetVersionRequest{})
	if status.Code(err) == codes.DeadlineExceeded {
		return nil, inventory{}, status.Error(codes.Unavailable, "no answer")
	}

	if err != nil {
		return nil, inventory{}, err
	}

	findings := doctor.Command(version.String(), server.Version)

	known, err := loadInventory(ctx, c)
	if err != nil {
		return findings, known, err
	}

	if addresses, err = known.addressesOf(addresses); err != nil {
		return findings, known, err
	}

	response, err := c.Diagnose(ctx, &pb.DiagnoseRequest{Addresses: addresses})
	if status.Code(err) == codes.Unimplemented {
		return findings, known, errors.New("the server is of a release that has no checks; upgrade it")
	}

	return append(findings, response.GetFindings()...), known, err
}

func (a *app) printDiagnosis(names naming.Names, findings doctor.Findings) {
	var rows [][]string

	for _, f := range findings {
		rows = append(rows, []string{word(f.Severity, "SEVERITY_"), names.Machine(f.Subject), f.Message})

		if f.Remedy != "" {
			rows = append(rows, []string{"", "", "remedy: " + f.Remedy})
		}
	}

	table(a.Out, "", rows...)
	say(a.Out, "%s, %s", count(doctor.Count(findings, pb.Diagnosis_SEVERITY_ERROR), "error"), count(doctor.Count(findings, pb.Diagnosis_SEVERITY_WARNING), "warning"))
}
