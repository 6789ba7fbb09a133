package worker_test

import (
	"context"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/worker"
)

type idleSource struct{}

func (idleSource) Close() error { return nil }
func (idleSource) Poll(ctx context.Context) ([]connect.SourceRecord, error) {
	select {
	case <-ctx.Done():
	case <-time.After(50 * time.Millisecond):
	}
	return nil, nil
}

var idle = connect.SourceConnector{
	Connector: connect.Connector{Info: connect.Info{Class: "test.Idle", Version: "1", Settings: []connect.Setting{
		{Name: "size", Kind: connect.KindInt, Default: "1"}, {Name: "loud", Kind: connect.KindBool}, {Name: "password", Kind: connect.KindPassword},
	}}},
	Open: func(context.Context, connect.SourceEnv, connect.Config) (connect.Source, error) {
		return idleSource{}, nil
	},
	ExactlyOnce: func(connect.Config) bool { return true },
}

func tempFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func apiConfig(t *testing.T, broker string, properties map[string]string) worker.Config {
	all := map[string]string{"bootstrap.servers": broker, "listeners": "http://127.0.0.1:0"}
	if properties["group.id"] == "" {
		all["offset.storage.file.filename"] = filepath.Join(t.TempDir(), "offsets")
	} else {
		for _, store := range []string{"config", "offset", "status"} {
			all[store+".storage.topic"], all[store+".storage.replication.factor"] = store, "1"
		}
		all["offset.storage.partitions"], all["status.storage.partitions"], all["heartbeat.interval.ms"] = "1", "1", "100"
	}
	maps.Copy(all, properties)
	return worker.Config{Properties: all, Plugins: []connect.Plugin{idle}, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
}

// api calls one worker.
type api struct {
	t      *testing.T
	url    string
	client *http.Client
	header http.Header
}

func startAPI(t *testing.T, c worker.Config) api {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	w, err := worker.Start(ctx, c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.Close)
	return api{t, w.URL(), &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}, http.Header{"Content-Type": {"application/json"}}}
}

func (a api) with(name, value string) api {
	a.header = a.header.Clone()
	a.header.Set(name, value)
	return a
}

// do makes a request such as "GET /", and returns the status and the Location followed by the body.
func (a api) do(line, body string) (int, string, error) {
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(a.t.Context(), method, a.url+path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	request.Header, request.Host = a.header, a.header.Get("Host")
	response, err := a.client.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, response.Header.Get("Location") + " " + string(text), err
}

func (a api) expect(line, body string, status int, phrases ...string) string {
	a.t.Helper()
	got, text, err := a.do(line, body)
	if err != nil || got != status {
		a.t.Fatalf("%s: got %d %s (%v), want %d", line, got, text, err, status)
	}
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			a.t.Errorf("%s: %s lacks %s", line, text, phrase)
		}
	}
	return text
}

// await polls, since the API has no way to wait for a change.
func (a api) await(line, phrase string) {
	a.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		if _, text, err := a.do(line, ""); strings.Contains(text, phrase) {
			return
		} else if time.Now().After(deadline) {
			a.t.Fatalf("%s: %s (%v) lacks %s", line, text, err, phrase)
		}
	}
}
