package cli

import (
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestDevRunsAClusterThatKeepsItsData(t *testing.T) {
	t.Parallel()
	dir, port := t.TempDir(), freePorts(t)
	dev := func(port int, args ...string) *job {
		return startServer(t, append([]string{"dev", "--data-dir", dir, "--port", strconv.Itoa(port), "--http-port", "0"}, args...)...)
	}
	sh := shell{t, loopback(port)}
	first := dev(port)
	text := announced(first, "Clients connect")
	if !strings.Contains(text, "of 3 nodes") || !strings.Contains(text, loopback(port)+","+loopback(port+1)+","+loopback(port+2)) {
		t.Errorf("dev announced\n%s", text)
	}
	sh.run("topic", "create", "t").ok()
	sh.run("topic", "describe", "t", "--all-configs").shows("min.insync.replicas 2")
	if p := sh.describe("t").Partitions[0]; len(p.ISR) != 3 {
		t.Errorf("the partition is %+v", p)
	}
	sh.pipe("hello\n", "produce", "t").ok()
	if end := first.stop(); end.ok() != "" || end.stderr != "" {
		t.Errorf("dev stopped with %q", end.stderr)
	}

	dev(port, "--nodes", "5").wait().fails(exitFailure, "a cluster of 3 nodes", "leave out --nodes")

	// The others know of a node whose directory is gone, and the ports may change.
	if err := os.RemoveAll(filepath.Join(dir, "node-3")); err != nil {
		t.Fatal(err)
	}
	port = freePorts(t)
	var again devAnnouncement
	if err := json.Unmarshal([]byte(announced(dev(port, "--json"), "}")), &again); err != nil || len(again.Nodes) != 3 {
		t.Fatalf("dev announced %+v, %v", again, err)
	}
	sh = shell{t, again.Brokers}
	sh.statusOnce(isHealthy)
	sh.run("consume", "t").prints("hello\n")
}

func TestDevSaysWhyItCannotStart(t *testing.T) {
	t.Parallel()
	dir, port := t.TempDir(), freePorts(t)
	attempt := func(args ...string) exit {
		return startServer(t, append([]string{"dev", "--data-dir", dir, "--port", strconv.Itoa(port), "--http-port", "0"}, args...)...).wait()
	}
	attempt("--nodes", "0").fails(exitUsage, "--nodes must be from 1 to 9")
	attempt("--port", "65500").fails(exitUsage, "--port must be")
	attempt("--override", "node.id=4").fails(exitUsage, "cannot set node.id")
	attempt("--override", "num.partitions=many").fails(exitFailure, "num.partitions=many")

	taken, err := net.Listen("tcp", loopback(port+1))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = taken.Close() }()
	attempt().endsWith("node 2", loopback(port+1), "--port")

	dir = t.TempDir()
	lone := startServe(t, "--listen", anyLoopbackPort, "--http", "", "--data-dir", dir)
	announced(lone, "  durability")
	attempt().fails(exitFailure, "data directory of a single node")
}
