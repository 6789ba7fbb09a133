package cli

import "testing"

func TestBenchQueueMeasuresAndCleansUp(t *testing.T) {
	t.Parallel()
	sh := startShell(t)
	report := decodeOutput[benchQueueReport](sh.run("bench", "queue", "-n", "200", "--consumers", "2", "--work", "1ms", "--key-count", "20", "--order-by-key",
		"--group-config", "share.assignment.interval.ms=0", "--json"))
	if report.Records != 200 || report.IdealRate != 2000 || report.ShareOfIdeal <= 0 || report.ShareOfIdeal > 1 || !report.Strict || report.Redelivered != 0 {
		t.Errorf("got %+v", report)
	}
	sh.run("bench", "queue", "--group-config", "no.such.key=1").fails(exitFailure, "no.such.key")
	sh.run("bench", "queue", "--order-by-key").fails(exitUsage, "--key-count")
	sh.run("topic", "list", "--json").prints("[]\n")
	sh.run("group", "list", "--json").prints("[]\n")
}
