package talos_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/infra/talos"
)

func TestAnAddressHasOneSpellingForDiallingAndOneForTalosctl(t *testing.T) {
	for _, c := range []struct{ given, dialled, endpoint, san string }{
		{"10.0.0.1", "10.0.0.1:50000", "10.0.0.1", "10.0.0.1"},
		{"10.0.0.1:50000", "10.0.0.1:50000", "10.0.0.1", "10.0.0.1"},
		{"10.0.0.1:05000", "10.0.0.1:5000", "10.0.0.1:5000", "10.0.0.1"},
		{"::ffff:10.0.0.1", "10.0.0.1:50000", "10.0.0.1", "10.0.0.1"},
		{"Node-1.Example.COM", "node-1.example.com:50000", "node-1.example.com", "node-1.example.com"},
		{"localhost:50001", "localhost:50001", "localhost:50001", "localhost"},
		{"2001:db8::1", "[2001:db8::1]:50000", "2001:db8::1", "2001:db8::1"},
		{"[2001:DB8:0::1]", "[2001:db8::1]:50000", "2001:db8::1", "2001:db8::1"},
		{"[2001:db8::1]:50000", "[2001:db8::1]:50000", "2001:db8::1", "2001:db8::1"},
		{"[2001:db8::1]:50001", "[2001:db8::1]:50001", "[2001:db8::1]:50001", "2001:db8::1"},
		{"fe80::1%Eth0", "[fe80::1%Eth0]:50000", "fe80::1%Eth0", "fe80::1"},
	} {
		address, err := talos.ParseAddress(c.given)
		require.NoError(t, err, c.given)
		assert.Equal(t, []string{c.dialled, c.endpoint, c.san}, []string{address, talos.Endpoint(address), talos.SAN(address)})

		again, err := talos.ParseAddress(c.endpoint)
		require.NoError(t, err, c.endpoint)
		assert.Equal(t, address, again, "an import reads the endpoint back")
	}
}

func TestWhatIsNoAddressIsRefused(t *testing.T) {
	for _, given := range []string{"", ":50000", "a:", "a:0", "a:65536", "a:talos", "a b", "-a", "https://a", "a/b", "10.0.0.0/24", "2001:db8:::1", "[]"} {
		_, err := talos.ParseAddress(given)
		assert.ErrorContains(t, err, "is not an address", given)
	}
}
