package webtest

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/html"

	"github.com/klamm-io/klamm/internal/sim/testnode"
)

// patience bounds a request or a stream, so that a test fails with a reason rather than hangs.
const patience = time.Minute

// Browser keeps cookies and follows redirects. Its methods fail the test if they get no answer.
type Browser struct {
	// Header is sent with every request. Its Host replaces the request's.
	Header http.Header
	// Transport and Jar are for tests of the login.
	Transport *http.Transport
	Jar       http.CookieJar

	tb   testing.TB
	base string
}

func newBrowser(tb testing.TB, base string, transport *http.Transport) *Browser {
	tb.Helper()
	jar, err := cookiejar.New(nil)
	must(tb, err)
	transport.TLSClientConfig = testnode.ClientTLS()
	tb.Cleanup(transport.CloseIdleConnections)
	return &Browser{Header: http.Header{}, Transport: transport, Jar: jar, tb: tb, base: base}
}

// LogIn fills in the login form, which must succeed.
func (b *Browser) LogIn(user, password string) *Browser {
	b.tb.Helper()
	b.Get("/login").Submit("Log in", "user", user, "password", password).Has("Log out")
	return b
}

// Get fetches a path, which may have a query.
func (b *Browser) Get(path string) *Page {
	b.tb.Helper()
	return b.load(http.MethodGet, path, nil)
}

// Post sends pairs of names and values without a form, as a user could by hand. It
// adds a valid CSRF token unless the pairs have a field csrf.
func (b *Browser) Post(path string, pairs ...string) *Page {
	b.tb.Helper()
	fields := url.Values{"csrf": {b.token()}}
	set(fields, pairs)
	return b.load(http.MethodPost, path, fields)
}

// token takes one from the form for logging out or, where nobody logs in, for adding an ACL.
func (b *Browser) token() string {
	b.tb.Helper()
	for n := range b.Get("/acls/new").root.Descendants() {
		if n.Data == "input" && attribute(n, "name") == "csrf" {
			return attribute(n, "value")
		}
	}
	b.tb.Fatal("found no CSRF token")
	return ""
}

func (b *Browser) send(ctx context.Context, method, path string, fields url.Values) *http.Response {
	b.tb.Helper()
	req, err := http.NewRequestWithContext(ctx, method, b.base+path, strings.NewReader(fields.Encode()))
	must(b.tb, err)
	req.Header, req.Host = b.Header.Clone(), b.Header.Get("Host")
	if method == http.MethodPost {
		req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	resp, err := (&http.Client{Transport: b.Transport, Jar: b.Jar, Timeout: patience}).Do(req)
	must(b.tb, err)
	return resp
}

func (b *Browser) load(method, path string, fields url.Values) *Page {
	b.tb.Helper()
	resp := b.send(b.tb.Context(), method, path, fields)
	body, err := io.ReadAll(resp.Body)
	must(b.tb, err)
	must(b.tb, resp.Body.Close())
	root, err := html.Parse(bytes.NewReader(body))
	must(b.tb, err)
	return &Page{Status: resp.StatusCode, Header: resp.Header, URL: resp.Request.URL, HTML: string(body), Text: textOf(root), browser: b, root: root}
}

// Events is a stream of server-sent events.
type Events struct {
	Status int

	tb   testing.TB
	body io.Closer
	in   *bufio.Reader
}

// Stream opens a stream, which lasts until Close or the end of the test.
func (b *Browser) Stream(path string) *Events {
	b.tb.Helper()
	resp := b.send(b.tb.Context(), http.MethodGet, path, nil) //nolint:bodyclose // Events.Close does.
	e := &Events{Status: resp.StatusCode, tb: b.tb, body: resp.Body, in: bufio.NewReader(resp.Body)}
	b.tb.Cleanup(e.Close)
	return e
}

// Next waits for an event.
func (e *Events) Next() (event, data string) {
	e.tb.Helper()
	var lines []string
	for {
		line, err := e.in.ReadString('\n')
		must(e.tb, err)
		switch field, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": "); {
		case field == "event":
			event = value
		case field == "data":
			lines = append(lines, value)
		case line == "\n" && lines != nil:
			return event, strings.Join(lines, "\n")
		}
	}
}

// Close hangs up.
func (e *Events) Close() { _ = e.body.Close() }
