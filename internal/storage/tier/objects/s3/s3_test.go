package s3_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/storage/tier/objects"
	"github.com/klamm-io/klamm/internal/storage/tier/objects/s3"
)

// The contract is tested against a real server in package integration. These are the replies that it does not give.
func open(t *testing.T, timeout time.Duration, handler http.HandlerFunc) objects.Store {
	t.Helper()
	none := filepath.Join(t.TempDir(), "none")
	for name, value := range map[string]string{
		"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "secret", "AWS_EC2_METADATA_DISABLED": "true",
		"AWS_PROFILE": "", "AWS_CONFIG_FILE": none, "AWS_SHARED_CREDENTIALS_FILE": none,
	} {
		t.Setenv(name, value)
	}
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	store, err := s3.Open(t.Context(), config.TierSettings{Bucket: "bucket", Endpoint: server.URL, PathStyle: true, RequestTimeout: timeout})
	if err != nil {
		t.Fatal(err)
	}
	return store
}

func refuse(status int, code string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, "<Error><Code>"+code+"</Code></Error>")
	}
}

func TestOnlyAMissingKeyIsAMissingObject(t *testing.T) {
	for code, status := range map[string]int{"NoSuchKey": http.StatusNotFound, "NoSuchBucket": http.StatusNotFound, "AccessDenied": http.StatusForbidden} {
		store := open(t, time.Minute, refuse(status, code))
		_, statErr := store.Stat(t.Context(), "a")
		for _, err := range []error{statErr, store.Get(t.Context(), "a", 0, make([]byte, 1))} {
			if err == nil || errors.Is(err, fs.ErrNotExist) != (code == "NoSuchKey") {
				t.Errorf("%s: %v", code, err)
			}
		}
	}
}

func TestAWrongOrBrokenReplyIsAnError(t *testing.T) {
	for name, handler := range map[string]http.HandlerFunc{
		"the whole object": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "0123456789") },
		"cut short": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Range", "bytes 2-5/10")
			w.Header().Set("Content-Length", "4")
			w.WriteHeader(http.StatusPartialContent)
			_, _ = io.WriteString(w, "23")
		},
	} {
		if err := open(t, time.Minute, handler).Get(t.Context(), "a", 2, make([]byte, 4)); err == nil || errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestASilentServerTimesOut(t *testing.T) {
	store := open(t, 20*time.Millisecond, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	_, statErr := store.Stat(t.Context(), "a")
	for i, err := range []error{
		statErr, store.Get(t.Context(), "a", 0, make([]byte, 1)), store.Put(t.Context(), "a", bytes.NewReader([]byte("x")), 1),
		store.Delete(t.Context(), "a", "b"), store.List(t.Context(), "", nil),
	} {
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("call %d: %v", i, err)
		}
	}
}
