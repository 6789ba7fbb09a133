package httpsink

import (
	"context"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klamm-io/klamm/connect"
)

func withDefaults(given connect.Config) connect.Config {
	cfg := connect.Config{}
	for _, s := range settings() {
		cfg[s.Name] = s.Default
	}
	maps.Copy(cfg, given)
	return cfg
}

// rig is a task and the service that it sends to.
type rig struct {
	connect.Sink
	server   *httptest.Server
	mu       sync.Mutex
	requests []string
	rejected []int64
	causes   string
}

// newRig takes an http.api.url that is only a path. answer may be nil.
func newRig(t *testing.T, cfg connect.Config, answer func(w http.ResponseWriter, r *http.Request, body string)) *rig {
	g := &rig{}
	g.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		g.mu.Lock()
		g.requests = append(g.requests, r.Method+" "+r.RequestURI+" "+string(body))
		g.mu.Unlock()
		if answer != nil {
			answer(w, r, string(body))
		}
	}))
	t.Cleanup(g.server.Close)
	cfg["http.api.url"] = g.server.URL + cfg["http.api.url"]
	g.open(t, cfg)
	return g
}

func (g *rig) open(t *testing.T, cfg connect.Config) {
	env := connect.SinkEnv{Env: connect.Env{Logger: slog.New(slog.DiscardHandler)}, Reject: func(_ context.Context, r connect.SinkRecord, cause error) error {
		g.rejected, g.causes = append(g.rejected, r.Offset), g.causes+cause.Error()
		return nil
	}}
	cfg = withDefaults(cfg)
	err := errors.Join(checkURL(cfg["http.api.url"]), validate(t.Context(), env.Env, cfg))
	if err == nil {
		g.Sink, err = open(t.Context(), env, cfg)
	}
	if err != nil {
		t.Fatal(err)
	}
	task := g.Sink
	t.Cleanup(func() { _ = task.Close() })
}

func (g *rig) expect(t *testing.T, err error, rejected []int64, requests ...string) {
	t.Helper()
	g.mu.Lock()
	defer g.mu.Unlock()
	if err != nil || !slices.Equal(g.requests, requests) || !slices.Equal(g.rejected, rejected) {
		t.Fatalf("got %q, rejected %v, error %v; want %q, rejected %v", g.requests, g.rejected, err, requests, rejected)
	}
}

func records(values ...string) (all []connect.SinkRecord) {
	for i, v := range values {
		all = append(all, connect.SinkRecord{Record: connect.Record{Topic: "t", Value: connect.Data{Value: connect.String(v)}}, Offset: int64(i)})
	}
	return all
}

func pauseOf(err error) time.Duration {
	if retry, ok := errors.AsType[*connect.RetryError](err); ok {
		return retry.After
	}
	return 0
}

func TestBodies(t *testing.T) {
	g := newRig(t, connect.Config{"batch.max.size": "2", "batch.prefix": "<", "batch.separator": ";", "batch.suffix": ">", "request.method": "PUT"}, nil)
	g.expect(t, g.Put(t.Context(), records("a", "b", "c")), nil, "PUT / <a;b>", "PUT / <c>")

	g = newRig(t, connect.Config{"batch.max.size": "9", "request.body.format": "json"}, nil)
	all := records(`"`, "", "")
	all[1].Value.Value, all[2].Value.Value = nil, connect.Map{{Key: connect.String("n"), Value: connect.Int64(1)}}
	g.expect(t, g.Put(t.Context(), all), nil, `POST / ["\"",{"n":1}]`)

	g = newRig(t, connect.Config{"batch.max.size": "9", "behavior.on.null.values": "fail"}, nil)
	g.expect(t, g.Put(t.Context(), all), []int64{1}, `POST / "`, `POST / {"n":1}`)
}

func TestKeysStayInsideTheURL(t *testing.T) {
	g := newRig(t, connect.Config{"http.api.url": "/${topic}/${key}?k=${key}", "batch.max.size": "9", "behavior.on.null.values": "delete"}, func(w http.ResponseWriter, r *http.Request, _ string) {
		if r.Method == http.MethodDelete {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	all := records("a", "b", "c", "d", "", "f")
	for i, key := range []string{"../ &\r\n", "..", "k", "k", "k"} {
		all[i].Key.Value = connect.String(key)
	}
	all[4].Value.Value = nil
	g.expect(t, g.Put(t.Context(), all), []int64{1, 5}, "POST /t/..%2F%20%26%0D%0A?k=..%2F%20%26%0D%0A a", "POST /t/k?k=k c,d", "DELETE /t/k?k=k ")
}

func TestARetrySendsOnlyTheRestAndARefusalOnlyBlamesItsRecord(t *testing.T) {
	var busy sync.Once
	g := newRig(t, connect.Config{"batch.max.size": "4", "auth.type": "BEARER", "bearer.token": "hunter2"}, func(w http.ResponseWriter, r *http.Request, body string) {
		switch {
		case strings.Contains(body, "bad"):
			http.Error(w, "no good, "+r.Header.Get("Authorization"), http.StatusUnprocessableEntity)
		case body == "c,d":
			busy.Do(func() {
				w.Header().Set("Retry-After", "7")
				w.WriteHeader(http.StatusTooManyRequests)
			})
		}
	})
	all := records("a", "bad", "c", "d", "e")
	if err := g.Put(t.Context(), all); pauseOf(err) != 7*time.Second {
		t.Fatal(err, pauseOf(err))
	}
	g.expect(t, g.Put(t.Context(), all), []int64{1}, "POST / a,bad,c,d", "POST / a,bad", "POST / a", "POST / bad", "POST / c,d", "POST / c,d,e")
	if !strings.Contains(g.causes, "422") || !strings.Contains(g.causes, "no good, Bearer [hidden]") {
		t.Error(g.causes)
	}
}

func TestStatusesThatAreNoRecordsFault(t *testing.T) {
	for code, passing := range map[int]bool{302: false, 307: false, 401: false, 403: false, 404: false, 408: true, 429: true, 500: true, 503: true} {
		g := newRig(t, connect.Config{"batch.max.size": "2"}, func(w http.ResponseWriter, _ *http.Request, _ string) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(code)
		})
		if err := g.Put(t.Context(), records("a", "b")); err == nil || pauseOf(err) > 0 != passing {
			t.Errorf("%d: %v", code, err)
		}
		g.expect(t, nil, nil, "POST / a,b")
	}
}

func TestPausesGrowWhileNoReplyComes(t *testing.T) {
	g := newRig(t, connect.Config{"http.api.url": "/hunter2", "retry.backoff.ms": "10000", "http.request.timeout.ms": "10"}, func(_ http.ResponseWriter, r *http.Request, _ string) {
		<-r.Context().Done()
	})
	for _, most := range []time.Duration{10 * time.Second, 20 * time.Second, 40 * time.Second, time.Minute, time.Minute} {
		if err := g.Put(t.Context(), records("a")); pauseOf(err) < most/2 || pauseOf(err) > most || strings.Contains(err.Error(), "hunter2") {
			t.Fatalf("%v after %v, want up to %v", err, pauseOf(err), most)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for value, want := range map[string]time.Duration{
		"2": 2 * time.Second, "99999999999999999999": maxRetryAfter, "-1": 0, "soon": 0,
		"Thu, 01 Jan 2026 00:00:30 GMT": 30 * time.Second, "Wed, 01 Jan 2025 00:00:00 GMT": 0, "Fri, 01 Jan 2027 00:00:00 GMT": maxRetryAfter,
	} {
		if got := retryAfter(value, now); got != want {
			t.Errorf("%s: %v, want %v", value, got, want)
		}
	}
}

func TestAnEndlessReplyIsCutOff(t *testing.T) {
	g := newRig(t, connect.Config{"http.request.timeout.ms": "600000"}, func(w http.ResponseWriter, _ *http.Request, _ string) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 4096))
		}
	})
	g.expect(t, g.Put(t.Context(), records("a")), nil, "POST / a")
}

func TestCredentialsGoOnlyToATrustedServer(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "u" || password != "p" || r.Header.Get("X-B") != "b:c" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	g, cfg := &rig{}, connect.Config{"http.api.url": server.URL, "auth.type": "BASIC", "connection.user": "u", "connection.password": "p", "headers": "X-A:a| x-b: b:c"}
	g.open(t, cfg)
	if err := g.Put(t.Context(), records("a")); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Fatal(err)
	}
	cfg["https.ssl.truststore.type"] = "PEM"
	cfg["https.ssl.truststore.certificates"] = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	g.open(t, cfg)
	g.expect(t, g.Put(t.Context(), records("a")), nil)
}

func TestFaultsNameTheirSetting(t *testing.T) {
	for name, cfg := range map[string]connect.Config{
		"headers":                   {"headers": "A:hunter2\r\nB:b"},
		"bearer.token":              {"auth.type": "BEARER", "bearer.token": "hunter2\nB:b"},
		"auth.type":                 {"connection.password": "hunter2"},
		"behavior.on.error":         {"behavior.on.error": "ignore"},
		"behavior.on.null.values":   {"behavior.on.null.values": "delete"},
		"https.ssl.truststore.type": {"https.ssl.truststore.type": "PEM"},
	} {
		err := validate(t.Context(), connect.Env{}, withDefaults(cfg))
		if e, ok := errors.AsType[*connect.SettingError](err); !ok || e.Name != name || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", name, err)
		}
	}
	for _, template := range []string{"ftp://127.0.0.1/", "http://${key}/", "http://127.0.0.1${key}", "http://u:p@127.0.0.1/", "http://127.0.0.1/${id}"} {
		if checkURL(template) == nil {
			t.Errorf("%s passed", template)
		}
	}
}
