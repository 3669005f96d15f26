//go:build browser

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"cleanslate.dev/cleanslate/internal/lab/browser"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of each view: light, dark and narrow")

// tab is the page in a browser. It is worked by keyboard alone.
type tab struct {
	*rig
	*browser.Tab

	kind browser.Kind
}

func inEachBrowser(t *testing.T, test func(*testing.T, browser.Kind)) {
	t.Parallel()

	for _, kind := range []browser.Kind{browser.Chromium, browser.Firefox} {
		t.Run(string(kind), func(t *testing.T) { test(t, kind) })
	}
}

func (r *rig) browse(kind browser.Kind, link string) tab {
	t := tab{r, browser.Open(r, kind), kind}
	t.Resize(1280, 800)
	t.open(link)

	return t
}

func (t tab) open(link string) { t.Navigate(strings.TrimSpace(link)) }

// visit goes to a view, as a bookmark does.
func (t tab) visit(view string) { t.eval("location.hash = " + literal("#/"+view)) }

func literal(text string) string {
	encoded, _ := json.Marshal(text) // a string has a JSON form

	return string(encoded)
}

func (t tab) eval(script string) string {
	t.Helper()

	result, err := t.Eval(script)
	require.NoError(t, err)

	return result
}

// until waits for the page's text to pass a test, and returns it.
func (t tab) until(what string, test func(text string) bool) string {
	t.Helper()

	for began := time.Now(); ; time.Sleep(min(30*time.Millisecond+time.Since(began)/8, time.Second)) {
		text, err := t.Eval("document.body?.innerText ?? ''")
		if err == nil && test(text) {
			return text
		}

		if time.Since(began) > patience {
			require.FailNow(t, "the page has not come to "+what, "%v\n%s", err, text)
		}
	}
}

func (t tab) sees(texts ...string) string {
	t.Helper()

	return t.until(fmt.Sprintf("show %q", texts), func(all string) bool {
		for _, text := range texts {
			if !strings.Contains(all, text) {
				return false
			}
		}

		return true
	})
}

func (t tab) lacks(text string) {
	t.Helper()
	t.until(fmt.Sprintf("lack %q", text), func(all string) bool { return !strings.Contains(all, text) })
}

// tabsTo counts the presses of Tab from the focus to the control with a label. One in the view is preferred, and one before the focus counts down.
const tabsTo = `((label) => {
	const all = [...(document.querySelector("[role=dialog]") ?? document).querySelectorAll("a[href], button, input, select, textarea, summary")]
		.filter((e) => !e.disabled && e.checkVisibility());
	const fitting = all.filter((e) => (e.ariaLabel ?? (e.labels?.[0] ?? e).innerText.trim()).startsWith(label));
	const target = fitting.find((e) => e.closest("main")) ?? fitting[0];
	if (!target) return "none";
	if (document.activeElement === document.body) document.querySelector("main")?.focus();
	const at = document.activeElement;
	const ahead = all.indexOf(target) - all.filter((e) => e.compareDocumentPosition(at) & Node.DOCUMENT_POSITION_FOLLOWING).length;
	return ahead < 0 || all.includes(at) ? ahead : ahead + 1;
})`

// reach presses Tab until the focus is on a control whose text or label starts so.
func (t tab) reach(label string) {
	t.Helper()
	t.until("have the keyboard reach "+label, func(string) bool {
		for range 3 {
			answer, _ := t.Eval(tabsTo + "(" + literal(label) + ")") // a failure is no number

			switch presses, err := strconv.Atoi(answer); {
			case err != nil || presses == 0:
				return err == nil
			case presses < 0:
				t.Type(browser.Shift + strings.Repeat(browser.TabKey, -presses))
			default:
				t.Type(strings.Repeat(browser.TabKey, presses))
			}
		}

		return false
	})
}

func (t tab) choose(label string) {
	t.Helper()
	t.reach(label)
	t.Type(browser.Enter)
}

func (t tab) tick(label string) {
	t.Helper()
	t.reach(label)
	t.Type(" ")
}

// fill puts a text in the place of a field's, as pasting does.
func (t tab) fill(label, text string) {
	t.Helper()
	t.reach(label)
	t.eval(`document.activeElement.select(); document.execCommand("insertText", false, ` + literal(text) + `)`)
}

// confirm takes a remedy, whose dialog has a button of the same name. The fields are pairs of a label and a text.
func (t tab) confirm(verb string, fields ...string) {
	t.Helper()
	t.choose(verb + "…")
	t.sees("Cancel")

	for i := 0; i < len(fields); i += 2 {
		t.fill(fields[i], fields[i+1])
	}

	t.choose(verb)
	t.lacks("Cancel")
}

// save presses a button, and returns the path of the file that it downloads.
func (t tab) save(label, pattern string) string {
	t.Helper()
	t.choose(label)

	var found []string

	t.until("save "+pattern, func(string) bool {
		found, _ = filepath.Glob(filepath.Join(t.Downloads, pattern)) // the pattern is well formed
		if len(found) == 0 {
			return false
		}

		info, err := os.Stat(found[0])

		return err == nil && info.Size() > 0
	})

	return found[0]
}

// offScreen lists what does not fit into the window, or is cut off.
const offScreen = `[...document.querySelectorAll("header *, main *, [role=dialog] *")]
	.filter((e) => e.checkVisibility() && !e.matches(".unseen, .track *, input, textarea, select") && e.clientWidth > 0)
	.filter((e) => e.getBoundingClientRect().right > document.documentElement.clientWidth + 1 || (!e.matches(".track, .chain.large, .chain.large li") && e.scrollWidth > e.clientWidth + 1))
	.map((e) => e.outerHTML.slice(0, 200)).slice(0, 3).join("\n")`

// inaccessible checks all rules in the light colours. The dark ones change only the contrast.
const inaccessible = `axe.run({ preload: false, resultTypes: ["violations"], ...(matchMedia("(prefers-color-scheme: dark)").matches && { runOnly: ["color-contrast"] }) })
	.then(({ violations }) => violations.flatMap((v) => v.nodes.map((n) => v.id + ": " + n.html + " " + n.failureSummary)).join("\n"))`

// endTransitions keeps a check from measuring what is half faded in, such as the label of a button that has just been busy.
const endTransitions = `document.getAnimations().filter((a) => a.effect.getComputedTiming().endTime < Infinity).forEach((a) => a.finish());`

// inspect checks a view with axe-core, light in Chromium and dark in Firefox, and then that it fits on a phone.
func (t tab) inspect(name string) {
	t.Helper()
	t.lacks("Loading…")

	if t.eval("typeof axe") == "undefined" {
		axe, err := os.ReadFile("../../web/node_modules/axe-core/axe.min.js")
		require.NoError(t, err, "run `make web-deps`")
		t.eval(string(axe) + "\n0")
	}

	scheme := map[browser.Kind]string{browser.Chromium: "light", browser.Firefox: "dark"}[t.kind]
	assert.Equal(t, scheme, t.eval("getComputedStyle(document.documentElement).colorScheme"))

	assert.Empty(t, t.eval(endTransitions+inaccessible), name)
	assert.Empty(t, t.eval(offScreen), name)
	t.picture(name + "-" + string(t.kind) + "-" + scheme)

	// Not every view is opened in Firefox.
	if *screenshots != "" && scheme == "light" {
		t.eval(`document.querySelector("[aria-label='Use dark colours']")?.click()`)
		t.picture(name + "-" + string(t.kind) + "-dark")
		t.eval(`document.querySelector("[aria-label='Use light colours']")?.click()`)
	}

	t.Resize(375, 740)
	assert.Empty(t, t.eval(offScreen), "%s on a phone", name)
	t.picture(name + "-" + string(t.kind) + "-narrow")
	t.Resize(1280, 800)
}

func (t tab) picture(name string) {
	if *screenshots != "" {
		t.eval("scrollTo(0, 0)")
		require.NoError(t, os.WriteFile(filepath.Join(*screenshots, name+".png"), t.Screenshot(), 0o600))
	}
}
