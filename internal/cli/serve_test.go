package cli

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/config"
)

const anyLoopbackPort = "127.0.0.1:0"

func startServe(t *testing.T, args ...string) *job {
	return startServer(t, append([]string{"serve"}, args...)...)
}

// startServer runs serve or dev until the job is interrupted or the test ends.
func startServer(t *testing.T, args ...string) *job {
	ctx, hurry := withHurry(t.Context())
	ctx, cancel := context.WithCancel(ctx)
	outReader, outWriter := io.Pipe()
	j := &job{t: t, stdout: bufio.NewReader(outReader), interrupt: cancel, hurry: hurry, done: make(chan struct{})}
	go func() {
		defer close(j.done)
		var stderr bytes.Buffer
		code := run(ctx, args, strings.NewReader(""), outWriter, &stderr)
		j.exit = exit{t: t, args: args, code: code, stderr: stderr.String()}
		_ = outWriter.Close()
	}()
	t.Cleanup(func() {
		_ = outReader.Close()
		hurry.ask()
		<-j.done
	})
	return j
}

// announced returns the output up to the end of the line that has last.
func announced(j *job, last string) (text string) {
	j.t.Helper()
	for !strings.Contains(text, last) {
		line, err := j.stdout.ReadString('\n')
		if err != nil {
			j.t.Fatalf("serve left after printing %q: %s", text, j.wait().stderr)
		}
		text += line
	}
	return text
}

func TestServeAnnouncesItselfAndStopsCleanly(t *testing.T) {
	dir := t.TempDir()
	want := regexp.MustCompile(`^Klamm .+ is ready: node 1 of cluster [\w-]{22}
  clients     (127\.0\.0\.1:\d+) \(PLAINTEXT\)
  console     http://127\.0\.0\.1:\d+ \(also /metrics, /healthz, /readyz\)
  data        ` + regexp.QuoteMeta(dir) + `
  durability  auto \(acks=all writes are synced .*\)
$`)
	for _, work := range []func(shell){
		func(s shell) {
			s.run("topic", "create", "t").ok()
			s.pipe("hello\n", "produce", "t").ok()
		},
		func(s shell) { s.run("consume", "t").prints("hello\n") },
	} {
		server := startServe(t, "--listen", anyLoopbackPort, "--http", anyLoopbackPort, "--data-dir", dir)
		text := announced(server, "  durability")
		match := want.FindStringSubmatch(text)
		if match == nil {
			t.Fatalf("serve announced\n%s", text)
		}
		work(shell{t: t, brokers: match[1]})
		server.interrupt()
		end := server.wait()
		if end.prints(""); !strings.Contains(end.stderr, "every log is synced") || strings.Contains(end.stderr, "level=WARN") {
			t.Errorf("serve logged\n%s", end.stderr)
		}
	}
}

func TestServeTakesFlagsOverVariablesOverItsFileAndSpeaksJSON(t *testing.T) {
	dir := t.TempDir()
	file, data := filepath.Join(dir, "server.properties"), filepath.Join(dir, "from-flag")
	properties := "node.id=3\ncluster.id=from-file\nklamm.durability=fsync\nklamm.log.format=json\nnum.io.threads=8\n" +
		"listeners=FILE://" + anyLoopbackPort + "\nlistener.security.protocol.map=FILE:PLAINTEXT,PLAINTEXT:PLAINTEXT\nlog.dirs=" + dir + "/from-file\n"
	if err := os.WriteFile(file, []byte(properties), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KAFKA_NODE_ID", "4")
	t.Setenv("KAFKA_KLAMM_DURABILITY", "auto")
	server := startServe(t, file, "--listen", anyLoopbackPort, "--advertise", "klamm.invalid:19092", "--data-dir", data,
		"--override", "klamm.durability=replicated")
	var got announcement
	if err := json.Unmarshal([]byte(announced(server, "}")), &got); err != nil {
		t.Fatal(err)
	}
	if got.ClusterID != "from-file" || got.NodeID != 4 || got.Durability != config.DurabilityReplicated || got.DataDir != data || got.HTTP != "" ||
		len(got.Listeners) != 1 || got.Listeners[0].Listener != "FILE" || got.Listeners[0].Advertised != "klamm.invalid:19092" {
		t.Errorf("serve announced %+v", got)
	}
	if text := got.String(); !strings.Contains(text, "a power cut can lose") || !strings.Contains(text, "advertised as klamm.invalid:19092") {
		t.Errorf("as text, that is\n%s", text)
	}
	server.interrupt()
	end := server.wait()
	if end.prints(""); !strings.Contains(end.stderr, "num.io.threads") {
		t.Errorf("no notice names the key that does nothing:\n%s", end.stderr)
	}
	if !strings.Contains(end.stderr, "bound to loopback") {
		t.Errorf("no warning says that the advertised address leads elsewhere:\n%s", end.stderr)
	}
	for line := range strings.Lines(end.stderr) {
		if !json.Valid([]byte(line)) {
			t.Errorf("serve logged %q", line)
		}
	}
}

func TestServeSaysWhyItCannotStart(t *testing.T) {
	taken, err := net.Listen("tcp", anyLoopbackPort)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = taken.Close() })
	dir := t.TempDir()
	attempt := func(args ...string) exit {
		return startServe(t, append([]string{"--listen", anyLoopbackPort, "--http", "", "--data-dir", dir}, args...)...).wait()
	}
	attempt("--listen", taken.Addr().String()).fails(exitFailure, taken.Addr().String(), "choose another with --listen")
	attempt("--override", "num.partitions=many").fails(exitFailure, "num.partitions=many")
	attempt(filepath.Join(dir, "missing.properties")).fails(exitFailure, "missing.properties")
	attempt(dir).fails(exitUsage, "--data-dir "+dir)
	for _, flag := range []string{"--listen", "--advertise", "--http"} {
		for _, value := range []string{"9092", "localhost", "localhost:65536", "a b:1", "a:1,b:2", "A://a", "://a:1"} {
			attempt(flag, value).fails(exitUsage, flag+" takes host:port")
		}
	}
	attempt("--listen", "").fails(exitUsage, "--listen takes host:port")
	attempt("--override", "listeners=A://127.0.0.1:0,B://127.0.0.1:0", "--override", "listener.security.protocol.map=A:PLAINTEXT,B:PLAINTEXT").
		fails(exitUsage, "cannot choose among the listeners A, B")
	attempt("").fails(exitUsage, "the file name is empty")

	announced(startServe(t, "--listen", anyLoopbackPort, "--http", "", "--data-dir", dir), "  durability")
	attempt().fails(exitFailure, "another process is using the data directory")
}
