// Package replica lets several servers share a state in etcd. One leads and does all the work, and each passes its calls
// on to that one.
package replica

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"cleanslate.dev/cleanslate/api/client"
	"cleanslate.dev/cleanslate/internal/state/store"
)

// Etcd says how to reach an etcd.
type Etcd struct {
	Prefix string
	// These are PEM files.
	CAFile, CertFile, KeyFile string
	URLs                      []string
}

// Connect prepares a connection.
func (e Etcd) Connect() (store.Etcd, error) {
	config := clientv3.Config{
		Endpoints: e.URLs, Logger: zap.NewNop(), MaxCallSendMsgSize: client.MaxMessageSize,
		DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: 3 * time.Second,
	}

	secure := strings.HasPrefix(e.URLs[0], "https://")

	for _, url := range e.URLs {
		if strings.HasPrefix(url, "https://") != secure || (!secure && !strings.HasPrefix(url, "http://")) {
			return store.Etcd{}, fmt.Errorf("--etcd has %q; give URLs that all start with https://, or all with http://", url)
		}
	}

	var err error

	switch {
	case strings.Trim(e.Prefix, "/") == "":
		err = errors.New("--etcd-prefix is empty; give one such as /cleanslate")
	case (e.CertFile == "") != (e.KeyFile == ""):
		err = errors.New("--etcd-cert and --etcd-key go together; give both")
	case secure:
		config.TLS, err = transport.TLSInfo{TrustedCAFile: e.CAFile, CertFile: e.CertFile, KeyFile: e.KeyFile}.ClientConfig()
	case e.CAFile != "" || e.CertFile != "":
		err = errors.New("--etcd has http:// URLs, so its certificates would not be used; give https:// ones")
	}

	if err != nil {
		return store.Etcd{}, err
	}

	c, err := clientv3.New(config)

	return store.Etcd{Client: c, Prefix: "/" + strings.Trim(e.Prefix, "/")}, err
}
