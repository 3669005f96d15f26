package clouds_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/infra/power"
	"cleanslate.dev/cleanslate/internal/infra/power/clouds"
	"cleanslate.dev/cleanslate/internal/infra/power/powertest"
	"cleanslate.dev/cleanslate/internal/lab/labtest"
)

// environment has only the stand-ins and dummy credentials, whatever the user's has.
func environment(t *testing.T) (*powertest.EC2, *powertest.Nova) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "OS_") {
			t.Setenv(name, "")
			require.NoError(t, os.Unsetenv(name))
		}
	}

	ec2, nova, dir := powertest.NewEC2(t), powertest.NewNova(t), t.TempDir()

	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": ec2.URL, "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": powertest.Secret,
		"AWS_CONFIG_FILE": filepath.Join(dir, "config"), "AWS_SHARED_CREDENTIALS_FILE": filepath.Join(dir, "credentials"),
		"OS_CLOUD": powertest.CloudName, "OS_CLIENT_CONFIG_FILE": nova.Keystone.File(t, ""),
	} {
		t.Setenv(name, value)
	}

	return ec2, nova
}

// routed is a cloud that is reached through clouds.New.
type routed struct{ powertest.Cloud }

func (routed) Provider() power.Provider { return clouds.New() }

func TestEachSchemeReachesItsCloud(t *testing.T) {
	ec2, nova := environment(t)

	t.Run("EC2", func(t *testing.T) {
		powertest.Conform(t, routed{ec2}, powertest.Traits{Missing: power.Unknown, CanForce: true})
	})
	t.Run("OpenStack", func(t *testing.T) {
		powertest.Conform(t, routed{nova}, powertest.Traits{Missing: power.Gone})
	})
}

func TestCredentialsAreLoadedOnlyForACloudThatIsUsed(t *testing.T) {
	labtest.SkipIfShort(t) // the SDK starts a shell

	ec2, nova := environment(t)
	t.Setenv("AWS_ACCESS_KEY_ID", "")

	// The process leaves a trace, and prints what is no credentials but has a secret.
	trace := filepath.Join(t.TempDir(), "asked")
	require.NoError(t, os.WriteFile(os.Getenv("AWS_CONFIG_FILE"),
		[]byte("[default]\ncredential_process = touch "+trace+" && echo "+powertest.Secret+"\n"), 0o600))

	p := clouds.New()

	_, err := p.Read(t.Context(), nil)
	require.NoError(t, err)
	powertest.ReadOne(t, p, nova.Launch(t))
	require.NoFileExists(t, trace)

	_, err = p.Read(t.Context(), []string{ec2.Launch(t)})
	require.ErrorContains(t, err, "EC2 needs credentials")
	require.NotContains(t, err.Error(), powertest.Secret)
	require.FileExists(t, trace)
}

func TestAFailedSetUpNamesTheRemedyAndIsTriedAgain(t *testing.T) {
	for _, c := range []struct{ variable, bad, words string }{
		{variable: "AWS_ACCESS_KEY_ID", words: "give the server a role"},
		{variable: "AWS_REGION", words: "set AWS_REGION"},
		{variable: "AWS_PROFILE", bad: "nobody", words: "check AWS_PROFILE"},
		{variable: "OS_CLOUD", words: "set OS_CLOUD"},
		{variable: "OS_CLIENT_CONFIG_FILE", bad: filepath.Join(t.TempDir(), "none"), words: "is not found"},
	} {
		t.Run(c.variable, func(t *testing.T) {
			ec2, nova := environment(t)
			t.Setenv("AWS_REGION", "us-east-1")

			broken, sound := strings.Replace(ec2.Launch(t), "us-east-1a/", "", 1), nova.Launch(t)
			if strings.HasPrefix(c.variable, "OS_") {
				broken, sound = sound, broken
			}

			p, good := clouds.New(), os.Getenv(c.variable)
			t.Setenv(c.variable, c.bad)

			readings, err := p.Read(t.Context(), []string{broken, sound})
			require.ErrorContains(t, err, c.words)
			require.Equal(t, power.Reading{State: power.Unknown, Detail: err.Error()}, readings[broken])
			require.Equal(t, power.Running, readings[sound].State)

			t.Setenv(c.variable, good)
			require.Equal(t, power.Running, powertest.ReadOne(t, p, broken).State)
		})
	}
}

func TestACloudThatHangsSpoilsNoOther(t *testing.T) {
	ec2, nova := environment(t)
	ec2.Fail(powertest.Hang)

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()

	ids := []string{ec2.Launch(t), nova.Launch(t)}

	readings, err := clouds.New().Read(ctx, ids)
	require.ErrorContains(t, err, "did not answer in time")
	require.Equal(t, power.Unknown, readings[ids[0]].State)
	require.Equal(t, power.Running, readings[ids[1]].State)
}
