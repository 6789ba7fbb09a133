//go:build integration

package integration

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/klamm-io/klamm/integration/internal/harness"
)

// patience bounds every wait. Only a failure takes this long.
const patience = 30 * time.Second

// klamm is the path of the binary under test.
var klamm string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "klamm")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if klamm, err = harness.Binary(dir); err != nil {
		panic(err)
	}
	m.Run()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// program returns the path of an installed program.
func program(t *testing.T, name string) string {
	t.Helper()
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	if os.Getenv("KLAMM_REQUIRE_PROGRAMS") != "" {
		t.Fatalf("%s is not installed", name)
	}
	t.Skipf("%s is not installed", name)
	return ""
}

// writeFile returns the path of a new file.
func writeFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

var freePorts = harness.FreePorts

// eventually waits for another process to make check pass.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	must(t, harness.Await(patience, 20*time.Millisecond, check))
}

// command is a program with its arguments, and what it gets beside this process's environment.
type command struct {
	args, env []string
	input     string
}

func (c command) build(ctx context.Context, t *testing.T) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(ctx, program(t, c.args[0]), c.args[1:]...)
	cmd.Env, cmd.Stdin = append(os.Environ(), c.env...), strings.NewReader(c.input)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// run returns the standard output of a command that must succeed.
func (c command) run(t *testing.T) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	var complaints bytes.Buffer
	cmd := c.build(ctx, t)
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", strings.Join(c.args, " "), err, output, &complaints)
	}
	return string(output)
}

// process is a command that runs until its test ends. Its output is shown if the test fails.
type process struct {
	cmd   *exec.Cmd
	ended chan struct{}

	mu      sync.Mutex
	written bytes.Buffer
}

func (c command) start(t *testing.T) *process {
	t.Helper()
	// Not the test's context, which would end all processes at once instead of last to first.
	ctx, stop := context.WithCancel(context.WithoutCancel(t.Context()))
	p := &process{cmd: c.build(ctx, t), ended: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = p, p
	if err := p.cmd.Start(); err != nil {
		stop()
		t.Fatal(err)
	}
	go func() {
		defer close(p.ended)
		_ = p.cmd.Wait() // The output says why.
	}()
	t.Cleanup(func() {
		stop()
		if <-p.ended; t.Failed() {
			t.Logf("%s wrote:\n%s", c.args[0], p.output())
		}
	})
	return p
}

func (p *process) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.written.Write(b)
}

func (p *process) output() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.written.String()
}

// await is eventually, but gives up once the process has ended.
func (p *process) await(t *testing.T, check func() error) {
	t.Helper()
	eventually(t, func() error {
		select {
		case <-p.ended:
			must(t, check())
			return nil
		default:
			return check()
		}
	})
}

// kill ends the process as a crash would.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // It may have ended.
	<-p.ended
}

// serve runs a node with a new data directory, and waits until it is ready.
func serve(t *testing.T, httpPort int, properties string) {
	t.Helper()
	address := fmt.Sprintf("127.0.0.1:%d", httpPort)
	// The probe below has no TLS, whatever the listeners have.
	file := writeFile(t, fmt.Sprintf("log.dirs=%s\nklamm.http.listener=%s\nklamm.http.security.listener=none\n%s", t.TempDir(), address, properties))
	p := command{args: []string{klamm, "serve", file}}.start(t)
	p.await(t, func() error { return harness.Ready(address) })
}
