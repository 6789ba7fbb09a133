//go:build integration

package soak

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/klamm-io/klamm/integration/internal/harness"
)

const (
	nodeCount = 3
	// survivor is never killed, so that a leak has the whole run to show in it.
	survivor = 3
	// patience bounds every wait. Only a failure takes this long.
	patience = 90 * time.Second
)

// settings make what a node keeps for a while expire or roll within a minute or two.
// Abandoned fetch sessions have no such setting, and stay for ten minutes.
const settings = `process.roles=broker,controller
controller.listener.names=CONTROLLER
klamm.http.profiling=true
auto.create.topics.enable=false
default.replication.factor=3
min.insync.replicas=2
leader.imbalance.check.interval.seconds=5
metadata.log.max.record.bytes.between.snapshots=16384
log.roll.ms=10000
log.retention.ms=60000
log.retention.check.interval.ms=2000
log.segment.delete.delay.ms=1000
log.cleaner.backoff.ms=1000
log.cleaner.min.cleanable.ratio=0.1
log.cleaner.delete.retention.ms=20000
producer.id.expiration.ms=60000
producer.id.expiration.check.interval.ms=5000
transactional.id.expiration.ms=60000
transaction.remove.expired.transaction.cleanup.interval.ms=5000
transaction.abort.timed.out.transaction.cleanup.interval.ms=1000
transaction.state.log.num.partitions=3
transaction.state.log.replication.factor=3
transaction.state.log.segment.bytes=16384
offsets.topic.num.partitions=3
offsets.topic.replication.factor=3
offsets.topic.segment.bytes=16384
offsets.retention.minutes=2
offsets.retention.check.interval.ms=5000
share.coordinator.state.topic.num.partitions=3
share.coordinator.state.topic.replication.factor=3
share.coordinator.state.topic.segment.bytes=16384
share.coordinator.state.topic.prune.interval.ms=5000
share.coordinator.snapshot.update.records.per.snapshot=50
share.coordinator.cold.partition.snapshot.interval.ms=10000
group.initial.rebalance.delay.ms=0
group.consumer.session.timeout.ms=10000
group.consumer.min.session.timeout.ms=10000
group.consumer.heartbeat.interval.ms=1000
group.consumer.min.heartbeat.interval.ms=1000
group.share.session.timeout.ms=10000
group.share.min.session.timeout.ms=10000
group.share.heartbeat.interval.ms=1000
group.share.min.heartbeat.interval.ms=1000
group.share.record.lock.duration.ms=5000
group.share.min.record.lock.duration.ms=5000
`

// node is one "klamm serve" after another on the same directory and ports. The
// test's goroutine owns the process; any may use the addresses.
type node struct {
	id           int
	broker, http string
	args         []string
	log          *os.File

	cmd   *exec.Cmd
	ended chan struct{}
	// cpu is what its ended processes used.
	cpu time.Duration
}

type cluster []*node

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startCluster leaves the nodes' logs among the test's artifacts.
func startCluster(t *testing.T) (c cluster) {
	binary, err := harness.Binary(t.TempDir())
	must(t, err)
	ports := harness.FreePorts(t, 3*nodeCount)
	address := func(id, which int) string { return fmt.Sprintf("127.0.0.1:%d", ports[(id-1)*3+which]) }
	for id := 1; id <= nodeCount; id++ {
		file := filepath.Join(t.TempDir(), "server.properties")
		n := &node{id: id, broker: address(id, 0), http: address(id, 1), args: []string{binary, "serve", file}}
		must(t, os.WriteFile(file, fmt.Appendf(nil, `node.id=%d
log.dirs=%s
listeners=PLAINTEXT://%s,CONTROLLER://%s
klamm.http.listener=%s
controller.quorum.voters=1@%s,2@%s,3@%s
%s`, id, t.TempDir(), n.broker, address(id, 2), n.http, address(1, 2), address(2, 2), address(3, 2), settings), 0o600))
		n.log, err = os.Create(filepath.Join(t.ArtifactDir(), fmt.Sprintf("node-%d.log", id)))
		must(t, err)
		n.start(t)
		t.Cleanup(func() {
			_ = n.cmd.Process.Kill() // It may have ended.
			<-n.ended
			must(t, n.log.Close())
		})
		c = append(c, n)
	}
	c.awaitHealth(t)
	return c
}

func (n *node) start(t *testing.T) {
	cmd, ended := exec.Command(n.args[0], n.args[1:]...), make(chan struct{})
	cmd.Stdout, cmd.Stderr = n.log, n.log
	must(t, cmd.Start())
	n.cmd, n.ended = cmd, ended
	go func() {
		defer close(ended)
		_ = cmd.Wait() // ProcessState has the outcome.
	}()
}

// requireRunning fails the test if the process has ended unasked.
func (n *node) requireRunning(t *testing.T) {
	select {
	case <-n.ended:
		log, err := os.ReadFile(n.log.Name())
		must(t, err)
		t.Fatalf("node %d ended by itself with %s. Its log ends:\n%s", n.id, n.cmd.ProcessState, log[max(0, len(log)-8192):])
	default:
	}
}

func (n *node) signal(t *testing.T, signal syscall.Signal) {
	n.requireRunning(t)
	must(t, n.cmd.Process.Signal(signal))
}

// end waits for the process to end on a signal, and on SIGTERM requires it to succeed.
func (n *node) end(t *testing.T, signal syscall.Signal) {
	n.signal(t, signal)
	select {
	case <-n.ended:
	case <-time.After(patience):
		t.Fatalf("node %d did not stop in %s", n.id, patience)
	}
	state := n.cmd.ProcessState
	n.cpu += state.UserTime() + state.SystemTime()
	if signal == syscall.SIGTERM && !state.Success() {
		t.Errorf("node %d stopped with %s", n.id, state)
	}
}

// get uses a new connection each time, so that a leak of those would show.
func (n *node) get(path string) ([]byte, error) {
	client := http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}}
	response, err := client.Get("http://" + n.http + path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s of node %d: %s", path, n.id, response.Status)
	}
	return io.ReadAll(response.Body)
}

// metrics returns the values of series without labels, in the order of their names.
func (n *node) metrics(names ...string) ([]float64, error) {
	page, err := n.get("/metrics")
	if err != nil {
		return nil, err
	}
	values := make([]float64, len(names))
	for i, name := range names {
		_, rest, _ := strings.Cut(string(page), "\n"+name+" ")
		value, _, _ := strings.Cut(rest, "\n")
		if values[i], err = strconv.ParseFloat(value, 64); err != nil {
			return nil, fmt.Errorf("node %d has no series %s", n.id, name)
		}
	}
	return values, nil
}

// roles is who does what in a healthy cluster.
type roles struct {
	controller int
	leads      map[int]bool
}

// awaitHealth waits until all nodes are ready, with one active controller and every replica in sync.
func (c cluster) awaitHealth(t *testing.T) (r roles) {
	t.Helper()
	must(t, harness.Await(patience, 500*time.Millisecond, func() error {
		r = roles{leads: map[int]bool{}}
		controllers := 0
		for _, n := range c {
			n.requireRunning(t)
			if err := harness.Ready(n.http); err != nil {
				return fmt.Errorf("node %d: %w", n.id, err)
			}
			m, err := n.metrics("klamm_controller_active", "klamm_leader_partitions", "klamm_under_replicated_partitions", "klamm_controller_offline_partitions")
			if err != nil {
				return err
			}
			active, led, behind, offline := m[0], m[1], m[2], m[3]
			if behind+offline > 0 {
				return fmt.Errorf("node %d reports %.0f under-replicated and %.0f offline partitions", n.id, behind, offline)
			}
			if r.leads[n.id] = led > 0; active > 0 {
				r.controller = n.id
				controllers++
			}
		}
		if controllers != 1 {
			return fmt.Errorf("%d controllers are active", controllers)
		}
		return nil
	}))
	return r
}
