// Command cleanslate is the server and its command line.
package main

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"google.golang.org/grpc/grpclog"
	"k8s.io/klog/v2"

	"cleanslate.dev/cleanslate/internal/cli"
	"cleanslate.dev/cleanslate/internal/infra/garbage"
	"cleanslate.dev/cleanslate/internal/infra/runqueue"
)

func main() {
	// What goes wrong with Kubernetes is shown as a blocker. Its client would also print it, again and again.
	klog.SetLogger(logr.Discard())
	// gRPC would print a line, in a format of its own, for each client that hangs up.
	grpclog.SetLoggerV2(grpclog.NewLoggerV2(io.Discard, io.Discard, io.Discard))

	go garbage.Bound()

	runqueue.Enable()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := cli.Run(ctx, os.Args[1:], cli.Streams{In: os.Stdin, Out: os.Stdout, Err: os.Stderr})

	stop()
	os.Exit(code)
}
