package ec2_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/api/pb"
	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/power/ec2"
	"cleanslate.dev/cleanslate/internal/infra/power/powertest"
)

const instance = "i-0123456789abcdef0"

func TestOnTheStandIn(t *testing.T) {
	t.Parallel()

	powertest.Conform(t, powertest.NewEC2(t), powertest.Traits{Missing: power.Unknown, CanForce: true})
	powertest.ConformUnderFaults(t, func(t testing.TB) powertest.StandIn { return powertest.NewEC2(t) })
}

func TestOnlyStoppedIsStoppedAndOnlyTerminatedIsGone(t *testing.T) {
	cloud := powertest.NewEC2(t)
	id := cloud.Launch(t)

	for name, want := range map[string]pb.PowerState{
		"pending": power.Running, "running": power.Running, "stopping": power.Stopping,
		"shutting-down": power.Stopping, "stopped": power.Stopped, "terminated": power.Gone,
	} {
		cloud.Set("us-east-1", id, name)
		assert.Equal(t, power.Reading{State: want, Detail: "EC2 says " + name}, powertest.ReadOne(t, cloud.Provider(), id))
	}

	cloud.Set("us-east-1", id, "dozing")
	assert.Equal(t, power.Unknown, powertest.ReadOne(t, cloud.Provider(), id).State)
}

func TestTheZoneNamesTheRegion(t *testing.T) {
	for zone, region := range map[string]string{
		"eu-west-2b/": "eu-west-2", "eu-west-2/": "eu-west-2", "us-gov-west-1a/": "us-gov-west-1", "eusc-de-east-1a/": "eusc-de-east-1",
		"us-west-2-lax-1a/": "us-west-2", "ap-northeast-1-wl1-nrt-wlz-1/": "ap-northeast-1", "euw2-az1/": "us-east-1", "": "us-east-1",
	} {
		cloud, id := powertest.NewEC2(t), "aws:///"+zone+instance
		cloud.Set(region, id, "running")
		assert.Equal(t, power.Running, powertest.ReadOne(t, cloud.Provider(), id).State, zone)
	}
}

func TestALateInstanceIsUnknownAndNotDeleted(t *testing.T) {
	cloud := powertest.NewEC2(t)
	id := cloud.UnknownID()

	require.True(t, powertest.ReadOne(t, cloud.Provider(), id).Missing)
	require.ErrorContains(t, cloud.Provider().Delete(t.Context(), id), "knows no such instance")

	cloud.Set("us-east-1", id, "pending")
	require.Equal(t, power.Running, powertest.ReadOne(t, cloud.Provider(), id).State)
}

func TestAnEmptyPageIsNotTheEnd(t *testing.T) {
	cloud := powertest.NewEC2(t)
	cloud.PageSize(1)
	id := cloud.Launch(t)

	readings, err := cloud.Provider().Read(t.Context(), []string{cloud.UnknownID(), id})
	require.NoError(t, err)
	require.Equal(t, power.Running, readings[id].State)
}

func TestThrottlingEndsTheRound(t *testing.T) {
	cloud := powertest.NewEC2(t)
	cloud.Fail(powertest.Throttle)

	_, err := cloud.Provider().Read(t.Context(), powertest.LaunchMany(t, cloud, 1000))
	require.Error(t, err)
	require.Equal(t, 2, cloud.Calls())
}

func TestOnlyAForcedStopSkipsTheGuest(t *testing.T) {
	cloud := powertest.NewEC2(t)
	id := cloud.Launch(t)

	for _, force := range []bool{false, true} {
		require.NoError(t, cloud.Provider().Stop(t.Context(), id, force))
		require.Equal(t, force, cloud.LastCall().Get("Force") == "true")
		require.Equal(t, force, cloud.LastCall().Get("SkipOsShutdown") == "true")
	}
}

func TestARefusalNamesTheState(t *testing.T) {
	cloud := powertest.NewEC2(t)
	id := cloud.Launch(t)
	cloud.Set("us-east-1", id, "stopping")

	require.EqualError(t, cloud.Provider().Start(t.Context(), id),
		"EC2 in us-east-1 refuses StartInstances (IncorrectInstanceState): EC2 says stopping")
}

func TestARegionThatHangsSpoilsNoOther(t *testing.T) {
	t.Parallel()

	good, bad := powertest.NewEC2(t), powertest.NewEC2(t)
	bad.Fail(powertest.Hang)

	front := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: strings.TrimPrefix(good.URL, "http://")})

			if strings.Contains(r.In.Header.Get("Authorization"), "/eu-west-1/") {
				r.Out.URL.Host = strings.TrimPrefix(bad.URL, "http://")
			}
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	defer front.Close()

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()

	far, near := "aws:///eu-west-1a/"+instance, good.Launch(t)

	readings, err := ec2.New(ec2.Options{Config: powertest.AWSConfig(front.URL)}).Read(ctx, []string{far, near})
	require.ErrorContains(t, err, "EC2 in eu-west-1 did not answer in time")
	require.Equal(t, power.Unknown, readings[far].State)
	require.Equal(t, power.Running, readings[near].State)
}

func TestCredentialsThatFailAreNotQuotedAndAreTriedAgain(t *testing.T) {
	var work atomic.Bool

	cloud := powertest.NewEC2(t)
	id, config := cloud.Launch(t), powertest.AWSConfig(cloud.URL)
	good := config.Credentials

	config.Credentials = aws.CredentialsProviderFunc(func(ctx context.Context) (aws.Credentials, error) {
		if !work.Load() {
			return aws.Credentials{}, errors.New("the process printed " + powertest.Secret)
		}

		return good.Retrieve(ctx)
	})

	provider := ec2.New(ec2.Options{Config: config})

	// They fail at set-up first, and at renewal next.
	for range 2 {
		work.Store(false)

		_, err := provider.Read(t.Context(), []string{id})
		require.ErrorContains(t, err, "EC2 needs credentials")
		require.NotContains(t, err.Error(), powertest.Secret)

		work.Store(true)
		require.Equal(t, power.Running, powertest.ReadOne(t, provider, id).State)
	}
}
