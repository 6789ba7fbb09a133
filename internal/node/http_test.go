package node_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

const withHTTP = "klamm.http.listener=" + httpAddr

func (r *rig) get(path string, wantStatus int, phrases ...string) {
	r.t.Helper()
	client := http.Client{Transport: &http.Transport{DialContext: r.network.Host("10.0.0.3").Dial, DisableKeepAlives: true}}
	reply, err := client.Get("http://" + httpAddr + path)
	must(r.t, err)
	body, err := io.ReadAll(reply.Body)
	must(r.t, err)
	must(r.t, reply.Body.Close())
	if reply.StatusCode != wantStatus {
		r.t.Errorf("%s answered %d, want %d: %s", path, reply.StatusCode, wantStatus, body)
	}
	for _, phrase := range phrases {
		if !strings.Contains(string(body), phrase) {
			r.t.Errorf("%s did not say %q:\n%s", path, phrase, body)
		}
	}
}

func TestAStartingNodeIsHealthyButNotReady(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		release, started := make(chan struct{}), make(chan error)
		r.disk.SetHook(func(op simdisk.Op) error {
			if op.Kind == simdisk.OpSync && op.Path == walFile {
				<-release
			}
			return nil
		})
		go func() {
			_, err := r.tryStart(withHTTP)
			started <- err
		}()
		synctest.Wait()
		r.get("/healthz", http.StatusOK, "ok")
		r.get("/readyz", http.StatusServiceUnavailable, "starting")
		r.get("/metrics", http.StatusOK, "klamm_build_info")
		r.get("/acls", http.StatusServiceUnavailable, "is starting")
		close(release)
		must(t, <-started)
		r.get("/healthz", http.StatusOK, "ok")
		r.get("/readyz", http.StatusOK, "ok")
		r.get("/nothing", http.StatusNotFound)
	})
}

func TestProfilesAreServedOnlyIfAskedFor(t *testing.T) {
	defer runtime.SetBlockProfileRate(0)
	defer runtime.SetMutexProfileFraction(0)
	simulate(t, func(_ *testing.T, r *rig) {
		r.start(withHTTP)
		r.get("/debug/pprof/", http.StatusNotFound)
		r.get("/debug/pprof/heap", http.StatusNotFound)
	})
	simulate(t, func(_ *testing.T, r *rig) {
		r.start(withHTTP, "klamm.http.profiling=true")
		r.get("/debug/pprof/", http.StatusOK, "heap", "block")
		r.get("/debug/pprof/goroutine?debug=1", http.StatusOK, "serveHTTP")
		r.get("/debug/pprof/mutex?debug=1", http.StatusOK, "sampling period=10")
		r.get("/debug/pprof/cmdline", http.StatusNotFound)
		r.get("/debug/pprof/mutex?seconds=1", http.StatusBadRequest, "-base")
		r.get("/debug/pprof/profile?seconds=0", http.StatusBadRequest, "from 1 to")
	})
	if _, pattern := http.DefaultServeMux.Handler(httptest.NewRequest(http.MethodGet, "/debug/pprof/", nil)); pattern != "" {
		t.Errorf("importing a node has added %s to the default mux", pattern)
	}
}

func TestAFailedSyncShowsInTheProbesAndInClose(t *testing.T) {
	for _, file := range []string{walFile, dataDir + "/t-0/00000000000000000000.log"} {
		simulate(t, func(t *testing.T, r *rig) {
			n := r.start(withHTTP)
			must(t, n.CreateTopic(t.Context(), "t", 1, -1))
			r.disk.SetHook(func(op simdisk.Op) error {
				if op.Kind == simdisk.OpSync && op.Path == file {
					return syscall.EIO
				}
				return nil
			})
			// One of the two meets the fault.
			_ = n.CreateTopic(t.Context(), "u", 1, -1)
			_ = r.client(kgo.DisableIdempotentWrite(), kgo.RecordRetries(1)).ProduceSync(t.Context(), &kgo.Record{Topic: "t"})
			synctest.Wait()
			r.get("/healthz", http.StatusServiceUnavailable, file)
			r.get("/readyz", http.StatusServiceUnavailable, file)
			if err := n.Close(); err == nil || !strings.Contains(err.Error(), file) {
				t.Errorf("Close returned %v, want the failure of %s", err, file)
			}
		})
	}
}

func TestMetricsCountWhatClientsDid(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		n := r.start(withHTTP)
		must(t, n.CreateTopic(t.Context(), "t", 2, -1))
		r.produce("t", "a", "b", "c")
		consumer := r.client(kgo.ConsumeTopics("t"))
		must(t, consumer.PollFetches(t.Context()).Err())
		consumer.Close()
		time.Sleep(time.Minute) // A fetch that is waiting keeps its connection.
		size := len(r.files()[dataDir+"/t-0/00000000000000000000.log"])
		r.get("/metrics", http.StatusOK,
			"klamm_partitions 2\n",
			"klamm_connections 0\n",
			"klamm_log_dir_offline{dir=\"/data\"} 0\n",
			"klamm_log_sync_duration_seconds_count 3\n",
			`klamm_request_duration_seconds_count{api="Produce"} 3`+"\n",
			`klamm_topic_produced_records_total{topic="t"} 3`+"\n",
			`klamm_log_high_watermark{partition="0",topic="t"} 3`+"\n",
			`klamm_log_start_offset{partition="0",topic="t"} 0`+"\n",
			`klamm_log_size_bytes{partition="1",topic="t"} 0`+"\n",
			fmt.Sprintf("klamm_log_size_bytes{partition=\"0\",topic=\"t\"} %d\n", size),
			fmt.Sprintf("klamm_topic_produced_bytes_total{topic=\"t\"} %d\n", size),
			fmt.Sprintf("klamm_topic_fetched_bytes_total{topic=\"t\"} %d\n", size),
			"klamm_network_received_bytes_total ", "klamm_network_sent_bytes_total ", "go_goroutines ",
		)
	})
}
