package power_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/infra/power"
)

const (
	instance = "i-0123456789abcdef0"
	uuid     = "6f1b7c1e-0a3d-4c55-9e0b-2d8a4f7c9b10"
)

func TestAnIDHasOneSpelling(t *testing.T) {
	for text, want := range map[string]string{
		"aws:///us-east-1a/" + instance:                        "aws:///us-east-1a/" + instance,
		"aws://us-east-1a/" + instance:                         "aws:///us-east-1a/" + instance,
		fmt.Sprintln(" AWS:///US-EAST-1A/i-0123456789ABCDEF0"): "aws:///us-east-1a/" + instance,
		"aws:///us-east-1-wl1-bos-wlz-1/" + instance:           "aws:///us-east-1-wl1-bos-wlz-1/" + instance,
		"aws:///us-east-1a/i-01234567":                         "aws:///us-east-1a/i-01234567",
		"aws://" + instance:                                    "aws:///" + instance,
		"aws:///" + instance:                                   "aws:///" + instance,
		"aws:////" + instance:                                  "aws:///" + instance,
		"openstack:///" + uuid:                                 "openstack:///" + uuid,
		"OpenStack://RegionOne/6F1B7C1E" + uuid[8:]:            "openstack://RegionOne/" + uuid,
	} {
		for _, spelling := range []string{text, want} {
			got, err := power.ParseID(spelling)
			require.NoError(t, err)
			assert.Equal(t, want, got)
		}
	}
}

func TestWhatIsNoIDIsRefused(t *testing.T) {
	for _, text := range []string{
		"", instance, uuid, "aws:///", "aws:///us-east-1a/", "aws:///us-east-1a" + instance, "aws:///a/b/" + instance,
		"aws:///us-east-1a/" + instance[:18], "aws:///us-east-1a/" + instance + "0", "aws:///us-east-1a/i-*", "aws:///" + uuid,
		"openstack://" + uuid, "openstack:///" + instance, "openstack:///" + uuid + "/action", "openstack://a b/" + uuid,
		"openstack://\x1b/" + uuid, "gce://project/zone/name",
	} {
		_, err := power.ParseID(text)
		assert.ErrorContains(t, err, "is not a provider ID", text)
	}
}

func TestAnInstanceIsTheSameWithOrWithoutItsPlace(t *testing.T) {
	assert.True(t, power.SameInstance("aws:///"+instance, "aws:///us-east-1a/"+instance))
	assert.True(t, power.SameInstance("openstack://RegionOne/"+uuid, "openstack:///"+uuid))
	assert.False(t, power.SameInstance("aws:///"+instance, "aws:///i-01234567"))
	assert.False(t, power.SameInstance("aws:///"+instance, ""))
	assert.False(t, power.SameInstance("", ""))
}
