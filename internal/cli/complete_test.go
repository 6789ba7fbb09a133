package cli

import (
	"net"
	"strings"
	"testing"
)

// completes presses the tab key at the end of a line. The connection flags go after the command's first word.
func completes(t *testing.T, flags []string, line, want string) {
	t.Helper()
	words := strings.Split(line, " ")
	end := execute(t, nil, append(append([]string{"__complete", words[0]}, flags...), words[1:]...)...)
	if got := strings.Join(strings.Fields(end.ok()), " "); got != want {
		t.Errorf("%q was completed by %q, want %q", line, got, want)
	}
	if strings.Count(end.stderr, "\n") != 1 { // Cobra's own line, which its scripts drop.
		t.Errorf("completing %q said %q", line, end.stderr)
	}
}

func TestCompletionOfNames(t *testing.T) {
	t.Parallel()
	sh := startTxnShell(t)
	sh.run("topic", "create", "orders", "offers").ok()
	sh.run("group", "reset", "billing", "t", "--to", "start").ok()
	sh.run("group", "reset", "$(hostile)\tname", "t", "--to", "start").ok()
	sh.run("queue", "reset", "mailer", "t", "--to", "start").ok()
	sh.transactor("pay").write(0, "x")
	dir := decodeOutput[[]dataDir](sh.run("disk", "list", "--json"))[0].Path
	// After the offers comes cobra's directive: 4 keeps the shell from offering files, 0 lets it, and 16 asks for directories.
	for line, want := range map[string]string{
		"topic describe o":             "offers orders :4",
		"topic delete orders o":        "offers :4",
		"produce orders ":              ":4",
		"group describe ":              "billing mailer :4",
		"group reset billing or":       "orders :4",
		"group list -t orders,o":       "orders,offers :4",
		"queue consume ":               "mailer :4",
		"consume t --group b":          "billing :4",
		"consume t --isolation read_c": "read_committed :4",
		"consume t --count ":           ":4",
		"consume t --tls-ca ":          ":0",
		"txn abort p":                  "pay :4",
		"txn list --state on":          "ongoing :4",
		"cluster unregister ":          "1 :4",
		"disk move 1 t --to ":          dir + " :4",
	} {
		completes(t, []string{"-b", sh.brokers}, line, want)
	}
	completes(t, nil, "quorum recover ", ":16")
}

func TestCompletionIsSilentWithoutACluster(t *testing.T) {
	t.Parallel()
	silent, _ := serveLoopback(t, func(net.Conn, int) { <-t.Context().Done() })
	completes(t, []string{"-b", silent}, "topic describe ", ":4")
	completes(t, []string{"-b", loopback(freePorts(t))}, "group describe ", ":4")
	completes(t, []string{"-b", silent, "--user", "nobody-with-a-password"}, "topic describe ", ":4")
	completes(t, []string{"status", "--url", loopback(freePorts(t))}, "connect ", ":4")
}
