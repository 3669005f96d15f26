package lab

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"cleanslate.dev/cleanslate/internal/lab/factory"
)

// Factory returns the stand-in for the Image Factory that the lab's machines pull from. It is an http.Handler.
func (l *Lab) Factory() *factory.Factory { return l.factory }

func (l *Lab) serveFactory(ctx context.Context, address string) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("imageFactory: %w", err)
	}

	l.factoryServer = &http.Server{Handler: l.factory, ReadHeaderTimeout: time.Minute}

	go func() { _ = l.factoryServer.Serve(listener) }() // it ends when the lab closes it

	return nil
}
