package s3

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klamm-io/klamm/connect"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fake is a bucket with GET and conditional PUT. It fails its test if an object is ever given other bytes.
type fake struct {
	t   *testing.T
	url string

	mu      sync.Mutex
	objects map[string][]byte
	// Each request has two steps, before and after it takes effect. It gets status at the step failAt, or at any if down.
	steps, failAt, status int
	down                  bool
}

func newFake(t *testing.T) *fake {
	f := &fake{t: t, objects: map[string][]byte{}, status: http.StatusServiceUnavailable}
	server := httptest.NewServer(f)
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

func (f *fake) with(use func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	use()
}

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	f.mu.Lock()
	defer f.mu.Unlock()
	refuse := func(status int, code string) {
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
	}
	fails := func() bool { f.steps++; return f.down || f.steps == f.failAt }
	tag := func(b []byte) string { return fmt.Sprintf(`"%x"`, sha256.Sum256(b)) }
	key := strings.TrimPrefix(r.URL.Path, "/bucket/")
	old, exists := f.objects[key]
	switch match := r.Header.Get("If-Match"); {
	case err != nil || fails():
		refuse(f.status, "Injected")
	case !exists && (r.Method == http.MethodGet || match != ""):
		refuse(http.StatusNotFound, "NoSuchKey")
	case r.Method == http.MethodGet:
		w.Header().Set("ETag", tag(old))
		_, _ = w.Write(old)
	case exists && r.Header.Get("If-None-Match") == "*" || match != "" && match != tag(old):
		refuse(http.StatusPreconditionFailed, "PreconditionFailed")
	default:
		if exists && tag(old) != tag(body) && !strings.Contains(key, "_klamm") {
			f.t.Errorf("%s was overwritten with other bytes", key)
		}
		if f.objects[key] = body; fails() {
			refuse(f.status, "Injected")
		} else {
			w.Header().Set("ETag", tag(body))
		}
	}
}

// data returns the objects other than ledgers.
func (f *fake) data() map[string]string {
	data := map[string]string{}
	f.with(func() {
		for key, body := range f.objects {
			if !strings.Contains(key, "_klamm") {
				data[key] = string(body)
			}
		}
	})
	return data
}

func (f *fake) config(pairs ...string) connect.Config {
	cfg := connect.Config{}
	for _, s := range settings() {
		cfg[s.Name] = s.Default
	}
	pairs = append([]string{"s3.bucket.name", "bucket", "store.url", f.url, "aws.access.key.id", "id", "aws.secret.access.key", "secret", "format.class", formatJSON, "flush.size", "1"}, pairs...)
	for i := 0; i < len(pairs); i += 2 {
		cfg[pairs[i]] = pairs[i+1]
	}
	return cfg
}

// open returns a sink whose Put returns the cause of a rejection.
func (f *fake) open(pairs ...string) *sink {
	f.t.Helper()
	env := connect.SinkEnv{
		Env:    connect.Env{Connector: "c", Logger: slog.New(slog.DiscardHandler)},
		Reject: func(_ context.Context, _ connect.SinkRecord, cause error) error { return cause },
	}
	s, err := open(f.t.Context(), env, f.config(pairs...))
	must(f.t, err)
	return s.(*sink)
}

var (
	origin = connect.TopicPartition{Topic: "t", Partition: 2}
	epoch  = time.Date(2024, 12, 30, 23, 30, 0, 0, time.UTC)
)

// record is one a minute from epoch.
func record(offset int64, value connect.Data) connect.SinkRecord {
	return connect.SinkRecord{Origin: origin, Offset: offset, Record: connect.Record{Topic: "t", Time: epoch.Add(time.Duration(offset) * time.Minute), Value: value}}
}

func keyed(n int64, k connect.Value) connect.Data {
	return connect.Data{Value: connect.Map{{Key: connect.String("n"), Value: connect.Int64(n)}, {Key: connect.String("k"), Value: k}}}
}

func numbered(from, to int64) (records []connect.SinkRecord) {
	for n := from; n < to; n++ {
		records = append(records, record(n, keyed(n, connect.Int64(n%3))))
	}
	return records
}
