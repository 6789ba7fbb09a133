//go:build integration

package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// plainSink is a sink of the topic "events", whose values are JSON without schemas.
func plainSink(class string, pairs ...string) map[string]string {
	config := map[string]string{"connector.class": class, "topics": "events", "value.converter": "JsonConverter", "value.converter.schemas.enable": "false"}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		config[name] = value
	}
	return config
}

func TestConnectRefusesABadConfigByItsField(t *testing.T) {
	worker := startStandalone(t, startNode(t), "")
	const url = "http.api.url=http://127.0.0.1:1/"
	for want, config := range map[string]map[string]string{
		"batch.max.size: must be a whole number":     plainSink("HttpSink", url, "batch.max.size=lots"),
		"file: this worker allows no files":          plainSink("FileStreamSink", "file=out"),
		"connection.url: must be jdbc:postgresql://": plainSink("JdbcSink", "connection.url=jdbc:oracle:thin:u/secret@h"),
		"io.confluent.connect.s3.S3SinkConnector":    plainSink("com.example.JavaSinkConnector"),
		"value.converter: there is no class":         plainSink("HttpSink", url, "value.converter=io.confluent.connect.avro.AvroConverter"),
	} {
		status, reply, err := worker.request(t, http.MethodPut, "/connectors/bad/config", config)
		must(t, err)
		if status != http.StatusBadRequest || !strings.Contains(string(reply), want) || strings.Contains(string(reply), "secret") {
			t.Errorf("got %d %s, want a 400 with %q", status, reply, want)
		}
	}
	var names []string
	if worker.call(t, http.MethodGet, "/connectors", nil, &names); len(names) > 0 {
		t.Errorf("the worker has %v", names)
	}
}

func TestConnectPoisonRecordFailsItsTaskUntilItIsTolerated(t *testing.T) {
	brokers, dir := startNode(t), t.TempDir()
	command{args: []string{klamm, "produce", "events", "-b", brokers}, input: "1\nnot json\n2\n"}.run(t)
	worker, out := startStandalone(t, brokers, "klamm.file.roots="+dir), filepath.Join(dir, "out")
	worker.put(t, "out", plainSink("FileStreamSink", "file="+out))
	if trace := worker.awaitTasks(t, "out", 1, "FAILED").Tasks[0].Trace; !strings.Contains(trace, "offset 1 of events-0") || !strings.Contains(trace, "not valid JSON") {
		t.Errorf("the trace is %q", trace)
	}

	worker.run(t, "out", 1, plainSink("FileStreamSink", "file="+out, "errors.tolerance=all", "errors.deadletterqueue.topic.name=rejects",
		"errors.deadletterqueue.topic.replication.factor=1", "errors.deadletterqueue.context.headers.enable=true"))
	worker.await(t, func() error {
		if text, err := os.ReadFile(out); !strings.HasSuffix(string(text), "1\n2\n") {
			return fmt.Errorf("the file has %q: %w", text, err)
		}
		return nil
	})
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers), kgo.ConsumeTopics("rejects"))
	must(t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	fetches := client.PollFetches(ctx)
	must(t, fetches.Err())
	letter, got := fetches.Records()[0], map[string]string{}
	for _, header := range letter.Headers {
		if name := strings.TrimPrefix(header.Key, "__connect.errors."); !strings.HasPrefix(name, "exception.") {
			got[name] = string(header.Value)
		}
	}
	want := map[string]string{
		"topic": "events", "partition": "0", "offset": "1", "connector.name": "out", "task.id": "0",
		"stage": "VALUE_CONVERTER", "class.name": "org.apache.kafka.connect.json.JsonConverter",
	}
	if string(letter.Value) != "not json" || !maps.Equal(got, want) {
		t.Errorf("the dead letter is %q with %v", letter.Value, got)
	}
}

// peakMemory returns the most bytes that a process has had resident.
func peakMemory(t *testing.T, p *process) int {
	t.Helper()
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if err != nil {
		t.Skipf("this needs Linux's /proc: %v", err)
	}
	var kib int
	_, figure, _ := strings.Cut(string(text), "VmHWM:")
	_, err = fmt.Sscan(figure, &kib)
	must(t, err)
	return kib << 10
}

func TestConnectSinkThatIsDownLeavesItsBacklogInTheTopic(t *testing.T) {
	const total, size = 20_000, 10_000
	brokers := startNode(t)
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers), kgo.AllowAutoTopicCreation(), kgo.ProducerBatchCompression(kgo.NoCompression()))
	must(t, err)
	defer client.Close()
	padding := strings.Repeat("x", size)
	records := make([]*kgo.Record, total)
	for i := range records {
		records[i] = &kgo.Record{Topic: "events", Value: fmt.Appendf(nil, `{"n":%d,"padding":"%s"}`, i, padding)}
	}
	must(t, client.ProduceSync(t.Context(), records...).FirstErr())

	worker := startStandalone(t, brokers, "")
	idle, address := peakMemory(t, worker.process), fmt.Sprintf("127.0.0.1:%d", freePorts(t, 1)[0])
	worker.put(t, "hook", plainSink("HttpSink", "http.api.url=http://"+address, "request.body.format=json", "batch.max.size=100", "retry.backoff.ms=100"))
	worker.await(t, func() error {
		if trace := worker.awaitTasks(t, "hook", 1, "RUNNING").Tasks[0].Trace; !strings.Contains(trace, "connection refused") {
			return fmt.Errorf("the trace is %q", trace)
		}
		return nil
	})
	time.Sleep(3 * time.Second) // No event shows that nothing is read, and this is time enough to read it all.
	grown := peakMemory(t, worker.process) - idle
	if t.Logf("the worker grew by %d MB", grown>>20); grown > total*size/2 {
		t.Errorf("the worker grew by %d bytes behind a backlog of %d", grown, total*size)
	}

	var next atomic.Int64
	service := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var batch []struct{ N int64 }
		if err := json.NewDecoder(r.Body).Decode(&batch); err != nil {
			t.Error(err)
		}
		for _, record := range batch {
			if !next.CompareAndSwap(record.N, record.N+1) {
				t.Errorf("record %d came in place of %d", record.N, next.Swap(record.N+1))
			}
		}
	}))
	must(t, service.Listener.Close())
	service.Listener, err = net.Listen("tcp", address)
	must(t, err)
	service.Start()
	defer service.Close()
	worker.await(t, func() error {
		if n := next.Load(); n != total {
			return fmt.Errorf("the service has %d records", n)
		}
		return nil
	})
}
