package cli

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/sleep"
	"github.com/klamm-io/klamm/klammtest"
)

func startNodes(t *testing.T, nodes int, options ...klammtest.Option) (*klammtest.Cluster, shell) {
	t.Helper()
	c := klammtest.Start(t, append(options, klammtest.WithNodes(nodes))...)
	return c, shell{t, strings.Join(c.Addrs(), ",")}
}

// notes checks that a command succeeded, and said each of the phrases on standard error.
func (e exit) notes(phrases ...string) exit {
	e.t.Helper()
	e.ok()
	for _, phrase := range phrases {
		if !strings.Contains(e.stderr, phrase) {
			e.t.Errorf("klamm %q did not say %q: %s", e.args, phrase, e.stderr)
		}
	}
	return e
}

// shows checks that the output has each of the phrases, however its columns are padded.
func (e exit) shows(phrases ...string) exit {
	e.t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(e.stdout), " "), phrase) {
			e.t.Errorf("klamm %q did not print %q:\n%s%s", e.args, phrase, e.stdout, e.stderr)
		}
	}
	return e
}

// statusOnce asks as an operator would, until the cluster has come to a state.
func (s shell) statusOnce(met func(clusterStatus) bool) clusterStatus {
	s.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); ; sleep.For(s.t.Context(), 20*time.Millisecond) {
		var status clusterStatus
		end := s.run("cluster", "status", "--json")
		if json.Unmarshal([]byte(end.stdout), &status) == nil && met(status) {
			return status
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("the cluster stayed at\n%s%s", end.stdout, end.stderr)
		}
	}
}

func isHealthy(s clusterStatus) bool { return s.Healthy }

// portSlots keeps this process's tests from choosing the same ports.
var portSlots atomic.Int32

// freePorts returns a port from which dev's layout fits. It is below those that
// the system hands out, so other tests do not take it meanwhile.
func freePorts(t *testing.T) int {
	t.Helper()
	isFree := func(port int) bool {
		listener, err := net.Listen("tcp", loopback(port))
		return err == nil && listener.Close() == nil
	}
	for range 100 {
		slot := (os.Getpid()*37 + int(portSlots.Add(1))) % 600
		first, free := 20000+200*(slot/10)+10*(slot%10), true
		for i := range devMaxNodes {
			free = free && isFree(first+i) && isFree(first+devControllerOffset+i)
		}
		if free {
			return first
		}
	}
	t.Fatal("found no free ports")
	return 0
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

// fleet runs each node of a cluster with serve, so that their roles can differ.
type fleet struct {
	t    *testing.T
	dir  string
	port int
	// voters are the nodes 1 to voters.
	voters int
}

func newFleet(t *testing.T, voters int) fleet { return fleet{t, t.TempDir(), freePorts(t), voters} }

func (f fleet) dataDir(id int) string    { return filepath.Join(f.dir, fmt.Sprint(id)) }
func (f fleet) controller(id int) string { return loopback(f.port + devControllerOffset + id) }
func (f fleet) shell(id int) shell       { return shell{f.t, loopback(f.port + id)} }

func (f fleet) start(id int, roles string, more ...string) *job {
	f.t.Helper()
	var listeners, voters []string
	if strings.Contains(roles, roleBroker) {
		listeners = append(listeners, "PLAINTEXT://"+loopback(f.port+id))
	}
	if strings.Contains(roles, roleController) {
		listeners = append(listeners, "CONTROLLER://"+f.controller(id))
	}
	for i := 1; i <= f.voters; i++ {
		voters = append(voters, fmt.Sprintf("%d@%s", i, f.controller(i)))
	}
	quorum := "controller.quorum.voters=" + strings.Join(voters, ",")
	if id > f.voters {
		quorum = "controller.quorum.bootstrap.servers=" + f.controller(1)
	}
	file := f.dataDir(id) + ".properties"
	lines := append([]string{
		fmt.Sprint("node.id=", id), "process.roles=" + roles, "listeners=" + strings.Join(listeners, ","),
		"controller.listener.names=CONTROLLER", quorum, "log.dirs=" + f.dataDir(id), "klamm.log.format=json",
	}, more...)
	if err := os.WriteFile(file, []byte(strings.Join(lines, "\n")), 0o600); err != nil {
		f.t.Fatal(err)
	}
	return startServe(f.t, file)
}

// ready waits until every one of the nodes serves.
func ready(nodes ...*job) {
	for _, j := range nodes {
		j.t.Helper()
		announced(j, "cluster_id")
	}
}

func (j *job) stop() exit {
	j.interrupt()
	return j.wait()
}

// endsWith is fails for a server, whose log comes before its error.
func (e exit) endsWith(phrases ...string) {
	e.t.Helper()
	if i := strings.Index(e.stderr, "\nklamm: "); i >= 0 {
		e.stderr = e.stderr[i+1:]
	}
	e.fails(exitFailure, phrases...)
}
