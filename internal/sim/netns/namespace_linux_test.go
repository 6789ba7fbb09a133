package netns_test

import (
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

var (
	enabled = flag.Bool("netns", false, "run real nodes in network namespaces, which needs root")
	binary  = flag.String("netns.binary", "", "set by the test for its second process: the klamm to run")
)

// enterNamespace reports whether this process is in the test's own namespace.
// If not, it has run the test in a process that is.
func enterNamespace(t *testing.T) bool {
	if !*enabled {
		t.Skip("needs -netns")
	}
	if *binary != "" {
		if links, err := net.Interfaces(); err != nil || hasAddress(links) {
			t.Fatalf("not in a new network namespace: %v, %v", links, err)
		}
		run(t, "ip link set lo up", "ip link add br0 type bridge", "ip address add "+clientIP+"/24 dev br0", "ip link set br0 up")
		return true
	}
	klamm := filepath.Join(t.TempDir(), "klamm")
	if out, err := command(t, "go", "build", "-o", klamm, "github.com/klamm-io/klamm/cmd/klamm").CombinedOutput(); err != nil {
		t.Fatalf("building klamm: %v\n%s", err, out)
	}
	inner := command(t, os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v", "-netns", "-netns.binary="+klamm)
	inner.SysProcAttr.Cloneflags = syscall.CLONE_NEWNET
	inner.Stdout, inner.Stderr = t.Output(), t.Output()
	if err := inner.Run(); err != nil {
		t.Fatal(err)
	}
	return false
}

func hasAddress(links []net.Interface) bool {
	for _, link := range links {
		if addresses, err := link.Addrs(); err != nil || len(addresses) > 0 {
			return true
		}
	}
	return false
}

// command makes a process that ends with the test, even if the test is killed.
func command(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return cmd
}

func run(t *testing.T, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if out, err := command(t, strings.Fields(line)...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", line, err, out)
		}
	}
}

// namespace is a network stack on the test's bridge. An idle process keeps it in being.
type namespace struct{ holder int }

func newNamespace(t *testing.T, id int32) namespace {
	holder := command(t, "sleep", "infinity")
	holder.SysProcAttr.Cloneflags = syscall.CLONE_NEWNET
	if err := holder.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = holder.Wait() }) // The end of the test's context kills it.
	ns := namespace{holder.Process.Pid}
	run(t, fmt.Sprintf("ip link add veth%d type veth peer name eth0 netns %d", id, ns.holder), fmt.Sprintf("ip link set veth%d master br0 up", id))
	ns.run(t, "ip link set lo up", "ip address add "+nodeIP(id)+"/24 dev eth0", "ip link set eth0 up")
	return ns
}

// prefix runs a command in the namespace, under the process id of nsenter itself.
func (ns namespace) prefix() []string {
	return []string{"nsenter", "--net", "--target", strconv.Itoa(ns.holder)}
}

func (ns namespace) run(t *testing.T, lines ...string) {
	t.Helper()
	for _, line := range lines {
		run(t, strings.Join(ns.prefix(), " ")+" "+line)
	}
}

// cutOff silently drops all that passes between the namespace and anyone but the clients.
func (ns namespace) cutOff(t *testing.T) {
	ns.run(t, "nft add table ip cut ; "+
		"add chain ip cut input { type filter hook input priority 0 ; } ; "+
		"add chain ip cut output { type filter hook output priority 0 ; } ; "+
		"add rule ip cut input iifname eth0 ip saddr != "+clientIP+" drop ; "+
		"add rule ip cut output oifname eth0 ip daddr != "+clientIP+" drop")
}

func (ns namespace) heal(t *testing.T) { ns.run(t, "nft delete table ip cut") }
