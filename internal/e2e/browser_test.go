//go:build browser

package e2e

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/lab/labtest"
)

var (
	screenshots = flag.String("screenshots", "", "a folder for pictures of the page")
	devTools    = regexp.MustCompile(`DevTools listening on (\S+)\n`)
)

// tab is the page in Chromium. It is worked by keyboard alone.
type tab struct {
	*rig

	page *rod.Page
}

// browse opens a link, and fails the test at any uncaught error or breach of the page's policy.
func (r *rig) browse(link string) tab {
	program, err := exec.LookPath("chromium")
	require.NoError(r, err)

	// Its helpers may write there for a moment after it has ended, which would fail the clean-up of a TempDir.
	profile, err := os.MkdirTemp("", "cleanslate-chromium-")
	require.NoError(r, err)
	r.Cleanup(func() {
		assert.Eventually(r, func() bool { return os.RemoveAll(profile) == nil }, patience, 100*time.Millisecond)
	})

	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*", "--remote-debugging-port=0", "--user-data-dir=" + profile,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}

	chromium := labtest.Run(r, "/usr/bin/env", append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + profile, program}, args...)...)
	require.Eventually(r, func() bool { return devTools.MatchString(chromium.Output()) }, patience, 50*time.Millisecond)

	browser := rod.New().ControlURL(devTools.FindStringSubmatch(chromium.Output())[1]).Context(r.Context())
	require.NoError(r, browser.Connect())

	page, err := browser.Page(proto.TargetCreateTarget{})
	require.NoError(r, err)

	var listening sync.WaitGroup

	r.Cleanup(listening.Wait)
	listening.Go(page.EachEvent(
		func(e *proto.RuntimeExceptionThrown) { r.Error(e.ExceptionDetails.Exception.Description) },
		func(e *proto.LogEntryAdded) {
			assert.NotEqual(r, proto.LogLogEntrySourceSecurity, e.Entry.Source, e.Entry.Text)
		},
	))

	require.NoError(r, page.SetViewport(&proto.EmulationSetDeviceMetricsOverride{Width: 1180, Height: 760, DeviceScaleFactor: 1}))
	require.NoError(r, page.Navigate(strings.TrimSpace(link)))

	return tab{r, page}
}

func (t tab) eval(expression string) string {
	result, err := t.page.Eval("() => String(" + expression + ")")
	require.NoError(t, err)

	return result.Value.Str()
}

// sees waits for the page to have these texts, and returns all of its own.
func (t tab) sees(texts ...string) (all string) {
	t.Helper()
	t.eventually(func(c *assert.CollectT) {
		all = t.eval("document.body?.innerText")

		for _, text := range texts {
			assert.Contains(c, all, text)
		}
	})

	return all
}

// reach presses Tab until the focus is on a control that has this text, label or placeholder.
func (t tab) reach(label string) {
	t.Helper()

	for range 200 {
		require.NoError(t, t.page.Keyboard.Type(input.Tab))

		if strings.HasPrefix(t.eval(`(e => e === document.body ? "" : e.ariaLabel ?? (e.labels?.[0] ?? e).innerText.trim())(document.activeElement)`), label) {
			return
		}
	}

	require.Fail(t, "the keyboard does not reach "+label, t.eval("document.body.innerText"))
}

func (t tab) press(key input.Key) { require.NoError(t, t.page.Keyboard.Type(key)) }

func (t tab) choose(label string) {
	t.Helper()
	t.sees(label)
	t.reach(label)
	t.press(input.Enter)
}

func (t tab) fill(label, text string) {
	t.Helper()
	t.reach(label)
	require.NoError(t, t.page.InsertText(text))
}

// confirm takes a remedy, whose dialog has a button of the same name.
func (t tab) confirm(verb string) {
	t.Helper()
	t.choose(verb + "…")
	t.sees(verb + "?")
	t.choose(verb)
	t.eventually(func(c *assert.CollectT) {
		assert.Equal(c, "null", t.eval(`document.querySelector("dialog")?.innerText ?? null`))
	})
}

func (t tab) emulate(media, scheme string) {
	require.NoError(t, proto.EmulationSetEmulatedMedia{Media: media, Features: []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}.Call(t.page))
}

func (t tab) picture(name string) {
	if *screenshots != "" {
		image, err := t.page.Screenshot(true, nil)
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(*screenshots, name+".png"), image, 0o600))
	}
}
