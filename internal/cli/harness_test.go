package cli

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"
)

// exit is what a command left behind.
type exit struct {
	t              *testing.T
	args           []string
	code           int
	stdout, stderr string
}

// ok returns the output of a command that must have succeeded.
func (e exit) ok() string {
	e.t.Helper()
	if e.code != exitOK {
		e.t.Fatalf("klamm %q exited with %d: %s", e.args, e.code, e.stderr)
	}
	return e.stdout
}

func (e exit) prints(want string) {
	e.t.Helper()
	if got := e.ok(); got != want {
		e.t.Errorf("klamm %q printed\n%.2000q, want\n%.2000q", e.args, got, want)
	}
}

// fails checks the exit code, and that the error mentions each of the phrases.
func (e exit) fails(code int, phrases ...string) {
	e.t.Helper()
	if e.code != code || !strings.Contains("\n"+e.stderr, "\nklamm: ") { // Lines of progress may come first.
		e.t.Errorf("klamm %q exited with %d, want %d: %s", e.args, e.code, code, e.stderr)
	}
	for _, phrase := range phrases {
		if !strings.Contains(e.stderr, phrase) {
			e.t.Errorf("klamm %q did not say %q: %s", e.args, phrase, e.stderr)
		}
	}
}

func decodeOutput[T any](e exit) T {
	e.t.Helper()
	var value T
	if err := json.Unmarshal([]byte(e.ok()), &value); err != nil {
		e.t.Fatalf("klamm %q printed %q: %v", e.args, e.stdout, err)
	}
	return value
}

// execute runs a command line in process, to its end.
func execute(t *testing.T, stdin io.Reader, args ...string) exit {
	var stdout, stderr bytes.Buffer
	code := run(t.Context(), args, stdin, &stdout, &stderr)
	return exit{t, args, code, stdout.String(), stderr.String()}
}

// shell runs client commands against one broker.
type shell struct {
	t       *testing.T
	brokers string
}

func (s shell) run(args ...string) exit { return s.pipe("", args...) }

func (s shell) pipe(stdin string, args ...string) exit {
	return execute(s.t, strings.NewReader(stdin), append(args, "-b", s.brokers)...)
}

// job is a command that runs beside the test, on pipes.
type job struct {
	t      *testing.T
	stdin  *io.PipeWriter
	stdout *bufio.Reader
	// interrupt does what Ctrl-C does.
	interrupt context.CancelFunc
	// hurry takes the second Ctrl-C of a server.
	hurry *hurry
	done  chan struct{}
	exit  exit
}

func (s shell) start(args ...string) *job {
	ctx, cancel := context.WithCancel(s.t.Context())
	inReader, inWriter := io.Pipe()
	outReader, outWriter := io.Pipe()
	j := &job{t: s.t, stdin: inWriter, stdout: bufio.NewReader(outReader), interrupt: cancel, done: make(chan struct{})}
	go func() {
		var stderr bytes.Buffer
		code := run(ctx, append(args, "-b", s.brokers), inReader, outWriter, &stderr)
		j.exit = exit{t: s.t, args: args, code: code, stderr: stderr.String()}
		_, _ = inReader.Close(), outWriter.Close()
		close(j.done)
	}()
	s.t.Cleanup(func() {
		_ = outReader.Close()
		<-j.done
	})
	return j
}

func (j *job) send(text string) {
	j.t.Helper()
	if _, err := io.WriteString(j.stdin, text); err != nil {
		j.t.Fatalf("the command left before it read %q: %s", text, j.wait().stderr)
	}
}

func (j *job) expect(want string) {
	j.t.Helper()
	got, err := j.stdout.ReadString('\n')
	if err != nil {
		j.t.Fatalf("the command left before it printed %q: %s", want, j.wait().stderr)
	}
	if got != want+"\n" {
		j.t.Fatalf("the command printed %q, want %q", got, want)
	}
}

// wait returns the exit, with whatever output has not been expected.
func (j *job) wait() exit {
	rest, _ := io.ReadAll(j.stdout)
	<-j.done
	j.exit.stdout = string(rest)
	return j.exit
}
