//go:build integration

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestConnectFileLinesCrossOnceThroughAKill(t *testing.T) {
	brokers, dir := startNode(t), t.TempDir()
	properties := "klamm.file.roots=" + dir + `
exactly.once.source.support=enabled
consumer.isolation.level=read_committed
consumer.session.timeout.ms=3000
consumer.heartbeat.interval.ms=500`
	victim, survivor := startDistributed(t, brokers, properties), startDistributed(t, brokers, properties)

	var halves [2]strings.Builder
	for n := range 100_000 {
		fmt.Fprintf(&halves[n/50_000], "line %d\n", n)
	}
	in, out := filepath.Join(dir, "in.log"), filepath.Join(dir, "out.log")
	victim.run(t, "in", 1, map[string]string{"connector.class": "FileStreamSource", "file": in, "topic": "lines", "batch.size": "200", "exactly.once.support": "required"})
	must(t, os.WriteFile(in, []byte("first\n"), 0o600))
	victim.run(t, "out", 1, map[string]string{"connector.class": "FileStreamSink", "file": out, "topics": "lines"})
	awaitSize := func(least int) {
		survivor.await(t, func() error {
			info, err := os.Stat(out)
			if err == nil && info.Size() < int64(least) {
				return fmt.Errorf("the sink has written %d bytes of %d", info.Size(), least)
			}
			return err
		})
	}
	awaitSize(len("first\n"))
	if status := victim.awaitTasks(t, "in", 1, "RUNNING"); status.Tasks[0].Worker != victim.id {
		victim, survivor = survivor, victim
	}

	// The kill comes while the first half is on its way, and the file is rotated while no task reads it.
	must(t, os.Rename(in, in+".2"))
	must(t, os.WriteFile(in, []byte(halves[0].String()), 0o600))
	awaitSize(10_000)
	victim.kill()
	must(t, os.Rename(in, in+".1"))
	must(t, os.WriteFile(in, []byte(halves[1].String()), 0o600))

	want := "first\n" + halves[0].String() + halves[1].String()
	awaitSize(len(want))
	got, err := os.ReadFile(out)
	must(t, err)
	if string(got) != want {
		gotLines, same := strings.Split(string(got), "\n"), 0
		for line := range strings.Lines(want) {
			if gotLines[same]+"\n" != line {
				break
			}
			same++
		}
		t.Fatalf("the sink wrote %d lines, and line %d is %q", len(gotLines)-1, same+1, gotLines[same])
	}
}
