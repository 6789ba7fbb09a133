package cli

import (
	"strings"
	"testing"

	"github.com/klamm-io/klamm/klammtest"
)

func TestBenchMeasuresAndRemovesItsTopic(t *testing.T) {
	t.Parallel()
	sh := startShell(t)
	report := decodeOutput[benchReport](sh.run("bench", "-n", "5000", "--size", "100", "-p", "2", "--producers", "3", "--compression", "lz4", "--json"))
	if report.Records != 5000 || report.RecordBytes != 100 || report.Partitions != 2 ||
		report.Produce.MBPerSecond <= 0 || report.Consume.MBPerSecond <= 0 || report.AckLatency.Max <= 0 || report.EndToEndLatency.Max <= 0 {
		t.Errorf("got %+v", report)
	}
	if text := sh.run("bench", "--rate", "1000", "-d", "50ms", "--acks", "0").ok(); !strings.Contains(text, "end to end") {
		t.Errorf("printed\n%s", text)
	}
	sh.run("bench", "-n", "1", "--size", "2000000").fails(exitFailure, "max.message.bytes")
	sh.run("topic", "list", "--json").prints("[]\n")
}

func TestBenchKeepsATopicThatItWasGiven(t *testing.T) {
	t.Parallel()
	sh := startShell(t, klammtest.WithTopic("t", 1))
	sh.pipe("before\n", "produce", "t").ok()
	if report := decodeOutput[benchReport](sh.run("bench", "--topic", "t", "-n", "10", "--json")); report.Records != 10 {
		t.Errorf("got %+v", report)
	}
	if end := *sh.describe("t").Partitions[0].EndOffset; end != 11 {
		t.Errorf("the topic ends at %d, want 11", end)
	}
}

func TestInterruptedBenchRemovesItsTopic(t *testing.T) {
	t.Parallel()
	sh := startShell(t)
	running := sh.start("bench", "--rate", "10", "-d", "1h")
	for sh.run("topic", "list", "--json").ok() == "[]\n" {
		select {
		case <-running.done:
			t.Fatal(running.wait().stderr)
		default:
		}
	}
	running.interrupt()
	running.wait().fails(exitFailure, "interrupted")
	sh.run("topic", "list", "--json").prints("[]\n")
}
