package cli

import (
	"bufio"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A signal's disposition belongs to the process, so the node runs in a child.
func TestHangupStopsServeUnlessIgnored(t *testing.T) {
	const dirVariable = "KLAMM_TEST_HANGUP_DIR"
	if dir := os.Getenv(dirVariable); dir != "" {
		os.Args = []string{"klamm", "serve", "--listen", anyLoopbackPort, "--http", "", "--data-dir", dir}
		os.Exit(Main())
	}
	for name, prelude := range map[string]string{"default": "", "nohup": `trap "" HUP; `} {
		t.Run(name, func(t *testing.T) {
			if prelude == "" && signal.Ignored(syscall.SIGHUP) {
				t.Skip("the child would inherit an ignored SIGHUP")
			}
			child := exec.CommandContext(t.Context(), "/bin/sh", "-c", prelude+`exec "$0" -test.run=TestHangupStopsServeUnlessIgnored`, os.Args[0])
			child.Env = append(os.Environ(), dirVariable+"="+t.TempDir())
			var stderr strings.Builder
			child.Stderr = &stderr
			stdout, err := child.StdoutPipe()
			if err != nil {
				t.Fatal(err)
			}
			if err := child.Start(); err != nil {
				t.Fatal(err)
			}
			if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
				t.Fatalf("serve left with %v: %s", child.Wait(), &stderr)
			}
			left := make(chan error, 1)
			go func() { left <- child.Wait() }()
			_ = child.Process.Signal(syscall.SIGHUP)
			if prelude != "" {
				select {
				case err := <-left:
					t.Fatalf("an ignored SIGHUP ended serve with %v: %s", err, &stderr)
				case <-time.After(300 * time.Millisecond):
				}
				_ = child.Process.Signal(syscall.SIGTERM)
			}
			if err := <-left; err != nil || !strings.Contains(stderr.String(), "every log is synced") {
				t.Errorf("serve left with %v: %s", err, &stderr)
			}
		})
	}
}
