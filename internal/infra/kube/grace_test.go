package kube

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

func TestTheLongestGraceIsThatOfThePodsThatKubernetesStillKnows(t *testing.T) {
	t.Parallel()

	api := http.NewServeMux()

	for name, seconds := range map[string]int{"web": 30, "db": 600} {
		api.HandleFunc("/api/v1/namespaces/default/pods/"+name, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprintf(w, `{"apiVersion":"v1","kind":"Pod","spec":{"terminationGracePeriodSeconds":%d}}`, seconds)
		})
	}

	server := httptest.NewServer(api)
	defer server.Close()

	cluster, err := Connect(&clientcmdapi.Config{
		CurrentContext: "test", Contexts: map[string]*clientcmdapi.Context{"test": {Cluster: "test"}}, Clusters: map[string]*clientcmdapi.Cluster{"test": {Server: server.URL}},
	})
	require.NoError(t, err)

	defer cluster.Close()

	longest, err := cluster.LongestGrace(t.Context(), []string{"default/web", "default/db", "default/gone"})
	require.NoError(t, err)
	assert.Equal(t, 10*time.Minute, longest)
}
