// Package harness has what the packages under integration share: the binary under
// test, ports on loopback, and waiting for another process.
package harness

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Binary returns the path that KLAMM_BINARY names, or else builds klamm in dir.
func Binary(dir string) (string, error) {
	if path := os.Getenv("KLAMM_BINARY"); path != "" {
		return path, nil
	}
	path := filepath.Join(dir, "klamm")
	if output, err := exec.Command("go", "build", "-o", path, "github.com/klamm-io/klamm/cmd/klamm").CombinedOutput(); err != nil {
		return "", fmt.Errorf("building klamm: %w\n%s", err, output)
	}
	return path, nil
}

// FreePorts returns different ports of 127.0.0.1 that were free a moment ago.
func FreePorts(t *testing.T, n int) []int {
	t.Helper()
	ports := make([]int, n)
	for i := range ports {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = listener.Close() }()
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports
}

// Await repeats check, with a pause between, until it passes. After patience it returns the last error.
func Await(patience, pause time.Duration, check func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(pause) {
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// Ready asks the node with this HTTP address whether it serves clients.
func Ready(address string) error {
	response, err := (&http.Client{Timeout: 10 * time.Second}).Get("http://" + address + "/readyz")
	if err != nil {
		return err
	}
	if err := response.Body.Close(); err != nil || response.StatusCode != http.StatusOK {
		return fmt.Errorf("the node is not ready: %s", response.Status)
	}
	return nil
}
