// Command cleanslate-lab runs emulated Talos machines with a real Kubernetes control plane.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"k8s.io/klog/v2"

	"cleanslate.dev/cleanslate/internal/lab"
	"cleanslate.dev/cleanslate/internal/version"
)

const upExample = "  cleanslate-lab up --dir lab --spec examples/demo/lab.yaml"

func main() {
	klog.SetLogger(logr.Discard())

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := root().ExecuteContext(ctx)

	stop()

	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func root() *cobra.Command {
	command := &cobra.Command{
		Use: "cleanslate-lab", Short: "Emulated Talos machines on loopback addresses", Example: upExample,
		Version: version.String(), SilenceErrors: true, SilenceUsage: true,
	}
	dir := command.PersistentFlags().String("dir", "", "the folder with the machines' disk images")
	cobra.CheckErr(command.MarkPersistentFlagRequired("dir"))

	var order lab.Order

	power := &cobra.Command{Use: "power off|on UUID", Short: "Cut a machine's power, or start it", Args: cobra.ExactArgs(2)}
	power.Example = "  cleanslate-lab power on UUID --dir lab --maintenance"
	power.Flags().BoolVar(&order.Maintenance, "maintenance", false, "start as if from an ISO: no configuration, disks as they were")
	power.RunE = func(_ *cobra.Command, args []string) error {
		if order.Verb, order.UUID = lab.Verb(args[0]), args[1]; order.Verb != lab.PowerOn && order.Verb != lab.PowerOff {
			return errors.New("usage: " + power.UseLine())
		}

		return lab.Send(*dir, order)
	}

	reboot := &cobra.Command{Use: "reboot UUID", Short: "Power-cycle a machine", Args: cobra.ExactArgs(1)}
	reboot.Example = "  cleanslate-lab reboot UUID --dir lab --shuffle-disks"
	reboot.Flags().BoolVar(&order.ShuffleDisks, "shuffle-disks", false, "bring the disks back under other kernel names")
	reboot.RunE = func(_ *cobra.Command, args []string) error {
		order.Verb, order.UUID = lab.Reboot, args[0]

		return lab.Send(*dir, order)
	}

	command.AddCommand(up(dir), power, reboot)

	return command
}

func up(dir *string) *cobra.Command {
	command := &cobra.Command{Use: "up --spec FILE", Short: "Run the machines until interrupted", Example: upExample, Args: cobra.NoArgs}
	file := command.Flags().String("spec", "", "the machines and their disks")
	noKubernetes := command.Flags().Bool("no-kubernetes", false, "start no control plane")
	cobra.CheckErr(command.MarkFlagRequired("spec"))

	command.RunE = func(*cobra.Command, []string) error {
		text, err := os.ReadFile(*file)
		if err != nil {
			return err
		}

		spec, err := lab.ParseSpec(text)
		if err != nil {
			return fmt.Errorf("%s: %w", *file, err)
		}

		log := zap.New(zapcore.NewCore(zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig()), zapcore.Lock(os.Stderr), zap.InfoLevel))

		running, err := lab.Start(command.Context(), lab.Options{Dir: *dir, Spec: spec, NoKubernetes: *noKubernetes, Logger: log})
		if err != nil {
			return err
		}

		orders, err := running.Listen(command.Context())
		if err == nil {
			fmt.Println("ready")
			<-command.Context().Done()

			err = orders.Close()
		}

		return errors.Join(err, running.Close())
	}

	return command
}
