//go:build integration

package integration

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// TestCaptureKeepsUpWithPgbench runs pgbench beside capture, and again with the connector stopped, to drain that backlog.
func TestCaptureKeepsUpWithPgbench(t *testing.T) {
	if os.Getenv("KLAMM_BENCH") != "1" {
		t.Skip("set KLAMM_BENCH=1")
	}
	// Without fsync pgbench is at its fastest, which is the harder case.
	server, brokers := startPostgres(t), startNode(t)
	pgbench := postgresProgram(t, "pgbench")
	command{args: []string{pgbench, "-i", "-q", "-s", "4", server.url()}}.run(t)
	server.query(t, "ALTER TABLE pgbench_history REPLICA IDENTITY FULL")
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers))
	must(t, err)
	defer client.Close()
	captured := func() (records int64) {
		ends, err := kadm.NewClient(client).ListEndOffsets(t.Context())
		must(t, err)
		ends.Each(func(end kadm.ListedOffset) { records += max(end.Offset, 0) })
		return records
	}
	// reach returns how long it takes until the topics have that many records.
	reach := func(records int64) time.Duration {
		start := time.Now()
		for got, moved := int64(0), start; got < records; time.Sleep(20 * time.Millisecond) {
			if now := captured(); now > got {
				got, moved = now, time.Now()
			} else if time.Since(moved) > patience {
				t.Fatalf("capture stands at %d of %d records", got, records)
			}
		}
		return time.Since(start)
	}
	// load returns the rows that pgbench changed: four in each transaction.
	load := func() (rows int64, took time.Duration) {
		start := time.Now()
		report := command{args: []string{pgbench, "-n", "-c", "4", "-T", cmp.Or(os.Getenv("KLAMM_BENCH_SECONDS"), "20"), server.url()}}.run(t)
		found := regexp.MustCompile(`(?s)actually processed: (\d+).*tps = (\d+)`).FindStringSubmatch(report)
		if found == nil {
			t.Fatalf("pgbench wrote:\n%s", report)
		}
		transactions, err := strconv.ParseInt(found[1], 10, 64)
		must(t, err)
		t.Logf("pgbench: %s transactions/s", found[2])
		return 4 * transactions, time.Since(start)
	}
	rate := func(rows int64, took time.Duration) string {
		return fmt.Sprintf("%d rows at %.0f rows/s", rows, float64(rows)/took.Seconds())
	}

	schemas := cmp.Or(os.Getenv("KLAMM_BENCH_SCHEMAS"), "true")
	worker := startStandalone(t, brokers, "key.converter.schemas.enable="+schemas+"\nvalue.converter.schemas.enable="+schemas)
	worker.put(t, "capture", server.captureConfig("public"))
	total := int64(4 * (100000 + 10 + 1))
	t.Logf("snapshot: %s, as JSON with schemas.enable=%s", rate(total, reach(total)), schemas)

	rows, took := load()
	total += rows
	behind, lag := total-captured(), reach(total)
	t.Logf("beside pgbench: %s; at its end %d rows behind, which took %v", rate(rows-behind, took), behind, lag.Round(time.Millisecond))

	worker.call(t, http.MethodPut, "/connectors/capture/stop", nil, nil)
	worker.awaitTasks(t, "capture", 0, "")
	rows, _ = load()
	total += rows
	worker.call(t, http.MethodPut, "/connectors/capture/resume", nil, nil)
	t.Logf("backlog: %s", rate(rows, reach(total)))
	if got := captured(); got != total {
		t.Errorf("the topics have %d records, want %d", got, total)
	}

	worker.kill()
	state := worker.cmd.ProcessState
	cpu, peak := state.UserTime()+state.SystemTime(), state.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak <<= 10
	}
	t.Logf("worker: %v of CPU, %v a row; peak RSS %d MiB", cpu.Round(time.Millisecond), cpu/time.Duration(total), peak>>20)
}
