package labtest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/lab/controlplane"
)

// Etcd starts a real etcd, and returns each member with its URL. With flags that name certificates, the scheme is https.
func Etcd(t testing.TB, address string, members int, flags ...string) (processes []*Process, urls []string) {
	SkipIfShort(t)

	program, err := controlplane.FindProgram("etcd")
	require.NoError(t, err)

	scheme := "http"
	if strings.Contains(strings.Join(flags, " "), "--cert-file") {
		scheme = "https"
	}

	peer := func(i int) string { return fmt.Sprintf("http://%s:%d", address, 3380+i) }

	var cluster []string

	for i := range members {
		cluster, urls = append(cluster, fmt.Sprintf("m%d=%s", i, peer(i))), append(urls, fmt.Sprintf("%s://%s:%d", scheme, address, 3370+i))
	}

	for i := range members {
		processes = append(processes, Run(t, program, append([]string{
			"--name", fmt.Sprint("m", i), "--data-dir", t.TempDir(), "--initial-cluster", strings.Join(cluster, ","),
			"--listen-client-urls", urls[i], "--advertise-client-urls", urls[i], "--listen-peer-urls", peer(i), "--initial-advertise-peer-urls", peer(i),
		}, flags...)...))
	}

	return processes, urls
}
