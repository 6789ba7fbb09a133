package web_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/console/web"
	"github.com/klamm-io/klamm/internal/console/web/webtest"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// outside is a door that lets everyone in until it is shut, and a cluster that no test here reaches.
type outside struct{ shut atomic.Bool }

func (o *outside) Identify(*http.Request) (auth.Identity, error) {
	if o.shut.Load() {
		return auth.Identity{}, web.ErrLoginNeeded
	}
	return auth.Identity{Principal: auth.Anonymous}, nil
}

func (*outside) LogIn(*http.Request, string, string) (web.Resume, error) { return nil, auth.ErrFailed }
func (*outside) Seed() (string, error)                                   { return "broker:9092", nil }
func (*outside) Dial(context.Context, auth.Identity, string) (net.Conn, error) {
	return nil, net.ErrClosed
}

func newSite(t *testing.T, door *outside, routes func(*web.Site)) *webtest.Browser {
	t.Helper()
	site := web.NewSite(web.Config{Door: door, Cluster: door, MaxPages: 4, MaxStreams: 1, Logger: slog.New(slog.DiscardHandler)})
	routes(site)
	server := httptest.NewServer(site)
	t.Cleanup(server.Close)
	t.Cleanup(site.Close)
	return webtest.Visit(t, server.URL)
}

func pageOf[T any](content string) *web.Page[T] {
	return web.NewPage[T](fstest.MapFS{"page.html": {Data: []byte(`{{define "content"}}` + content + `{{end}}`)}}, "page.html")
}

func TestAnyNameSurvivesItsLink(t *testing.T) {
	var want, got string
	link := pageOf[string](`<a href="{{path "groups" . "reset"}}">go</a>`)
	b := newSite(t, new(outside), func(site *web.Site) {
		site.Get("/", func(r *web.Request) error { return link.Render(r, "Links", want) })
		site.Get("/groups/{name}/reset", func(r *web.Request) error {
			got = r.PathValue("name")
			return link.Render(r, got, "")
		})
	})
	for _, want = range []string{"plain", "", ".", "..", "/", "//", "a/../b", "~", "~..", "%2F", "%", "a b+c?d#e", `<script>"'&`, "\n\x00", "\xff", "ü\u202e", `\`} {
		page := b.Get("/").Follow("go").OK()
		tn.Equal(t, "the name", got, want)
		tn.Equal(t, "has markup", strings.Contains(page.HTML, "<script>"), false)
	}
}

func TestOnlyTheSitesOwnFormsChangeAnything(t *testing.T) {
	var changes atomic.Int32
	form := pageOf[string](`<form method="post" action="/change">{{csrf}}<input name="text" value="kept"><button>Go</button></form>`)
	b := newSite(t, new(outside), func(site *web.Site) {
		site.Get("/", func(r *web.Request) error { return form.Render(r, "Form", "") })
		site.Post("/change", func(r *web.Request) error {
			if confirmed, err := r.Confirm(web.Confirmation{Title: "Sure?", Button: "Yes", Cancel: "/", Type: "name"}); !confirmed {
				return err
			}
			changes.Add(1)
			return r.Redirect("/", "Did <b>"+r.PostFormValue("text"))
		})
	})
	page := b.Get("/").OK()
	for header, want := range map[string]string{
		"Content-Security-Policy": "frame-ancestors 'none'", "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store",
	} {
		tn.Equal(t, header, strings.Contains(page.Header.Get(header), want), true)
	}
	question := page.Submit("Go").OK().Has("Sure?")
	question.Submit("Yes", "typed", "other").Is(http.StatusBadRequest)
	question.Submit("Yes", "typed", "name", "csrf", "guess").Is(http.StatusForbidden)
	question.Submit("Yes", "typed", "name", "text", strings.Repeat("x", 4<<20)).Is(http.StatusRequestEntityTooLarge)
	for header, value := range map[string]string{"Origin": "http://other.example", "Sec-Fetch-Site": "same-site"} {
		b.Header = http.Header{header: {value}}
		question.Submit("Yes", "typed", "name").Is(http.StatusForbidden)
	}
	b.Header = http.Header{}
	b.Get("/change").Is(http.StatusNotFound)
	tn.Equal(t, "changes", changes.Load(), 0)
	question.Submit("Yes", "typed", "name").OK().Has("Did <b>kept")
	tn.Equal(t, "changes", changes.Load(), 1)
	b.Get("/").Lacks("Did")
	for _, next := range []string{"//other.example", `/%5Cother.example`, "http://other.example", "/%09/other.example"} {
		tn.Equal(t, "where a login leads", b.Get("/login?next="+next).URL.String(), page.URL.String())
	}
}

func TestListsAreFilteredAndPaged(t *testing.T) {
	names := make([]string, 10_000)
	for i := range names {
		names[i] = fmt.Sprintf("Topic-%04d", i)
	}
	list := pageOf[web.List[string]](`{{template "filter" .}}{{range .Items}}<p>{{.}}</p>{{end}}{{template "pager" .}}`)
	b := newSite(t, new(outside), func(site *web.Site) {
		site.Get("/", func(r *web.Request) error {
			return list.Render(r, "List", web.Paginate(r, names, func(name string) string { return name }))
		})
	})
	b.Get("/").Has("10,000 in all", "1–50 of 10,000", "Topic-0049").Lacks("Topic-0050")
	last := b.Get("/?page=9&tab=x").Submit("Filter", "q", " topic -12 ").Has("100 of 10,000", "Topic-1200").Follow("Next").Has("51–100", "Topic-1299")
	tn.Equal(t, "another parameter", last.URL.Query().Get("tab"), "x")
	b.Get("/?page=999999").Has("Topic-9999")
	b.Get("/?page=-1").Has("Topic-0000")
	b.Get("/?q=none&page=3").OK().Has("0 of 10,000")
}

func TestErrorsBecomePages(t *testing.T) {
	cases := []struct {
		err    error
		status int
		says   string
	}{
		{web.Invalid("give a <name>"), http.StatusBadRequest, "Give a <name>"},
		{web.Needs(&kadm.AuthError{Err: kerr.TopicAuthorizationFailed}, "READ on the topic %s", "t"), http.StatusForbidden, "READ on the topic t"},
		{web.Needs(kerr.UnknownTopicOrPartition, "READ"), http.StatusNotFound, "UNKNOWN_TOPIC"},
		{&kadm.ShardErrors{Errs: []kadm.ShardError{{Err: kerr.GroupAuthorizationFailed}}}, http.StatusForbidden, "on the group"},
		{kerr.NotCoordinator, http.StatusServiceUnavailable, "NOT_COORDINATOR"},
		{context.DeadlineExceeded, http.StatusGatewayTimeout, "did not answer"},
	}
	b := newSite(t, new(outside), func(site *web.Site) {
		for i, c := range cases {
			site.Get("/"+strconv.Itoa(i), func(*web.Request) error { return c.err })
		}
	})
	for i, c := range cases {
		b.Get("/" + strconv.Itoa(i)).Is(c.status).Has(c.says)
	}
}

func TestStreamsAreBoundedAndEndWithTheirLogin(t *testing.T) {
	t.Parallel()
	door := new(outside)
	b := newSite(t, door, func(site *web.Site) {
		site.Stream("/events", func(r *web.Request) error {
			if err := r.Send("record", "a\r\revent: forged\nb"); err != nil {
				return err
			}
			<-r.Context().Done()
			return nil
		})
	})
	events := b.Stream("/events")
	event, data := events.Next()
	tn.Equal(t, "the event", []string{event, data}, []string{"record", "a\n\nevent: forged\nb"})
	b.Get("/events").Is(http.StatusServiceUnavailable).Has("live tails")
	b.Get("/nothing").Is(http.StatusNotFound)
	door.shut.Store(true)
	event, data = events.Next()
	tn.Equal(t, "the last event", []string{event, data}, []string{"failure", "Your login has ended."})
}

func TestFormats(t *testing.T) {
	tn.Equal(t, "counts", []string{web.Count(0), web.Count(-123), web.Count(-1234), web.Count(123456789)}, []string{"0", "-123", "-1,234", "123,456,789"})
	tn.Equal(t, "sizes", []string{admin.Bytes(999), admin.Bytes(1500), admin.Bytes(999_999)}, []string{"999 B", "1.5 kB", "1 MB"})
	tn.Equal(t, "text", admin.Visible("ü \"a\"\n\u202e\xff"), `ü "a"\n\u202e\xff`)
}
