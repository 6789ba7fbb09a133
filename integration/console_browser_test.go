//go:build integration

package integration

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// screenshots names a directory for a picture of every page, or is empty.
var screenshots = os.Getenv("KLAMM_SCREENSHOTS")

const (
	wideWindow, narrowWindow = 1280, 420
	windowHeight             = 720
)

// browser is one tab of a headless Chromium.
type browser struct {
	ctx  context.Context
	base string

	mu sync.Mutex
	// complaints are the script errors and violations of the content security policy since the last look.
	complaints []string
}

func openBrowser(t *testing.T, base string) *browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program(t, "chromium")), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(stop)
	b := &browser{base: base}
	b.ctx, stop = chromedp.NewContext(ctx, chromedp.WithListener(b.hear))
	t.Cleanup(stop)
	must(t, chromedp.Do(b.ctx, chromedp.EmulateViewport(wideWindow, windowHeight)))
	return b
}

func (b *browser) hear(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		b.complaints = append(b.complaints, (&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error())
	case *log.EventEntryAdded:
		// The status of a page is for its test to judge, but an asset must always load.
		if e.Entry.Level == "error" && (e.Entry.Source != "network" || strings.Contains(e.Entry.URL, "/assets/")) {
			b.complaints = append(b.complaints, e.Entry.URL+": "+e.Entry.Text)
		}
	}
}

func (b *browser) takeComplaints() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	taken := b.complaints
	b.complaints = nil
	return taken
}

func act[T any](t *testing.T, b *browser, action chromedp.Action[T]) T {
	t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	must(t, err)
	return result
}

// load does something that leads to another page, and waits for that.
func (b *browser) load(t *testing.T, want int64, step chromedp.Action[chromedp.Void]) {
	t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	resp, err := chromedp.RunResponse(ctx, step)
	must(t, err)
	if resp.Status != want {
		t.Fatalf("%s answered %d, want %d: %s", resp.URL, resp.Status, want, b.text(t))
	}
	if complaints := b.takeComplaints(); complaints != nil {
		t.Errorf("by %s, the browser complained: %q", resp.URL, complaints)
	}
}

func (b *browser) visit(t *testing.T, want int64, path string) {
	t.Helper()
	b.load(t, want, chromedp.Navigate(b.base+path))
}

// press clicks the link or button with a text.
func (b *browser) press(t *testing.T, text string) {
	t.Helper()
	b.load(t, http.StatusOK, chromedp.Click(chromedp.Search(fmt.Sprintf(`(//a|//button)[normalize-space()=%q]`, text))))
}

// fill takes pairs of a control's name and its value.
func (b *browser) fill(t *testing.T, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		act(t, b, chromedp.Evaluate[string](fmt.Sprintf(`document.querySelector("main [name=%s]").value = %q`, pairs[i], pairs[i+1])))
	}
}

func (b *browser) text(t *testing.T) string {
	t.Helper()
	return strings.Join(strings.Fields(act(t, b, chromedp.Evaluate[string]("document.body.innerText"))), " ")
}

// shows waits until the page says every phrase.
func (b *browser) shows(t *testing.T, phrases ...string) {
	t.Helper()
	eventually(t, func() error {
		text := b.text(t)
		for _, phrase := range phrases {
			if !strings.Contains(text, phrase) {
				return fmt.Errorf("the page does not say %q: %s", phrase, text)
			}
		}
		return nil
	})
}

// photograph saves the page in light, in dark and in a narrow window, if pictures are wanted.
func (b *browser) photograph(t *testing.T, name string) {
	t.Helper()
	if screenshots == "" {
		return
	}
	must(t, os.MkdirAll(screenshots, 0o750))
	for _, look := range []struct {
		suffix, scheme string
		width          int64
	}{{"narrow", "light", narrowWindow}, {"dark", "dark", wideWindow}, {"light", "light", wideWindow}} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: look.scheme}},
		})
		must(t, err)
		act(t, b, chromedp.EmulateViewport(look.width, windowHeight))
		const lossless = 100
		must(t, os.WriteFile(filepath.Join(screenshots, name+"-"+look.suffix+".png"), act(t, b, chromedp.FullScreenshot(lossless)), 0o600))
	}
}
