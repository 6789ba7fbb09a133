package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/sleep"
	"github.com/klamm-io/klamm/klammtest"
)

func TestLogDumpShowsWhatCompactionLeaves(t *testing.T) {
	const horizon = dumpTestTime + 1000
	thinned, err := dumpTestBatch(t, 5, record.BuildOptions{},
		record.Record{Timestamp: dumpTestTime, Key: []byte("a")},
		record.Record{Timestamp: dumpTestTime, Key: []byte("b")},
		record.Record{Timestamp: dumpTestTime, Key: []byte("c")},
	).Thin([]bool{false, true, false}, horizon, dumpMaxBatchBytes)
	if err != nil {
		t.Fatal(err)
	}
	emptied := dumpTestBatch(t, 8, record.BuildOptions{Producer: &record.Producer{ID: 7}}, record.Record{Timestamp: dumpTestTime}).Emptied()
	dir := t.TempDir()
	writeDumpFile(t, filepath.Join(dir, fmt.Sprintf("%020d.log", 0)), slices.Concat(record.Placeholder(0, 5, 4), thinned, emptied))
	own := writeDumpFile(t, filepath.Join(dir, "klamm.compaction"), nil)

	execute(t, nil, "log", "dump", "--records", dir).shows(
		"0-4 0 61", "5-7 1", "ok delete-horizon=2023-11-14T22:13:21.000Z", `offset=6 time=2023-11-14T22:13:20.000Z key="b" value=null`, "8-8 0 61",
	).ok()
	if out := execute(t, nil, "log", "dump", "--json", dir).shows(fmt.Sprint(`"delete_horizon":`, horizon)).ok(); strings.Count(out, "delete_horizon") != 1 {
		t.Errorf("a batch without a horizon shows one:\n%s", out)
	}
	execute(t, nil, "log", "dump", own).fails(exitFailure, "not a segment")
}

func TestCommandsReadACompactedTopic(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "data")
	sh := startShell(t, klammtest.WithConfig("log.dirs", dir), klammtest.WithConfig("log.cleaner.backoff.ms", "10"))
	sh.run("topic", "create", "t", "-c", "cleanup.policy=compact", "-c", "max.compaction.lag.ms=1", "-c", "delete.retention.ms=0").ok()
	// The log's first and last offsets will be gone, and some in between.
	for _, line := range []string{`"a","value":"1"`, `"a","value":"2"`, `"b","value":"3"`, `"c","value":"4"`, `"b","value":null`} {
		sh.pipe(`{"key":`+line+`}`, "produce", "t", "--json").ok()
	}
	ctx, cancel := context.WithTimeout(t.Context(), defaultTimeout)
	defer cancel()
	for got := ""; got != "a=2\nc=4\n"; {
		if got = sh.run("consume", "t", "--key-separator", "=").ok(); !sleep.For(ctx, admin.RetryPause/4) {
			t.Fatalf("the topic still holds %q", got)
		}
	}

	sh.run("consume", "t", "--from", "2").prints("4\n")
	sh.run("consume", "t", "--from", "-1").prints("")
	sh.run("consume", "t", "-g", "g").prints("2\n4\n")
	sh.hasOffsets("g", "t:0=5")
	if out := execute(t, nil, "log", "dump", "--records", filepath.Join(dir, "t-0")).ok(); strings.Count(out, "offset=") != 2 || strings.Contains(out, "REMARK") {
		t.Errorf("the dump is\n%s", out)
	}
}
