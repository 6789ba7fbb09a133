//go:build integration

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// startPlainCluster returns three nodes without security, and their addresses, once all are up.
func startPlainCluster(t *testing.T) (nodes []*process, addresses []string) {
	ports := freePorts(t, 2*voters)
	for i := range voters {
		addresses = append(addresses, fmt.Sprintf("127.0.0.1:%d", ports[i]))
		nodes = append(nodes, command{args: []string{klamm, "serve", writeFile(t, fmt.Sprintf(`node.id=%d
log.dirs=%s
process.roles=broker,controller
listeners=PLAINTEXT://%s,CONTROLLER://127.0.0.1:%d
controller.listener.names=CONTROLLER
controller.quorum.voters=1@127.0.0.1:%d,2@127.0.0.1:%d,3@127.0.0.1:%d
default.replication.factor=3
min.insync.replicas=2`, i+1, t.TempDir(), addresses[i], ports[voters+i], ports[voters], ports[voters+1], ports[voters+2]))}}.start(t))
	}
	for _, address := range addresses {
		client := plainClient(t, []string{address})
		eventually(t, func() error {
			metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), client.SeedBrokers()[0])
			if err == nil && len(metadata.Brokers) != voters {
				err = fmt.Errorf("only %d brokers are up", len(metadata.Brokers))
			}
			return err
		})
	}
	return nodes, addresses
}

func plainClient(t *testing.T, addresses []string, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(addresses...), kgo.MetadataMinAge(patience/300))...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

// stopCleanly requires the process to succeed on SIGTERM.
func (p *process) stopCleanly(t *testing.T) {
	t.Helper()
	must(t, p.cmd.Process.Signal(syscall.SIGTERM))
	select {
	case <-p.ended:
	case <-time.After(patience):
		t.Fatal("the process ignores SIGTERM")
	}
	if !p.cmd.ProcessState.Success() {
		t.Fatalf("the process ended with %s", p.cmd.ProcessState)
	}
}

// The faults follow each other, so each also tests the state that the last one left.
func TestWordCountsAreExact(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "wordcount")
	if output, err := (command{args: []string{"go", "build", "-o", binary, "../examples/wordcount"}}).build(t.Context(), t).CombinedOutput(); err != nil {
		t.Fatalf("building wordcount: %v\n%s", err, output)
	}
	nodes, addresses := startPlainCluster(t)
	admin := kadm.NewClient(plainClient(t, addresses))
	created, err := admin.CreateTopics(t.Context(), textPartitions, voters, nil, "lines", "counts")
	must(t, err)
	must(t, created.Error())
	start := func(state string) *process {
		return command{args: []string{binary, "-b", strings.Join(addresses, ","), "-in", "lines", "-out", "counts", "-state", state}}.start(t)
	}
	text, state, otherState := newText(t, addresses), t.TempDir(), t.TempDir()
	app := start(state)
	restart := func() {
		began := time.Now()
		app = start(state)
		text.awaitNewLines(t)
		t.Logf("the restarted instance had caught up after %s", time.Since(began).Round(100*time.Millisecond))
	}

	text.countThrough(t, "kill -9", func() {
		app.kill()
		restart()
	})
	text.countThrough(t, "the loss of the state directory", func() {
		app.kill()
		must(t, os.RemoveAll(state))
		restart()
	})
	text.countThrough(t, "a second instance that joins and leaves", func() {
		before := text.writers()
		second := start(otherState)
		second.await(t, func() error {
			if text.writers() == before {
				return fmt.Errorf("the counts still come from %d producers", before)
			}
			return nil
		})
		second.stopCleanly(t)
		text.awaitNewLines(t)
	})
	text.countThrough(t, "the kill of the group's coordinator", func() {
		const group = "wordcount-lines-counts"
		coordinator := admin.FindGroupCoordinators(t.Context(), group)[group]
		must(t, coordinator.Err)
		nodes[coordinator.NodeID-1].kill()
		text.awaitNewLines(t)
	})
	app.stopCleanly(t)
}

func TestStreamsLinksNoBroker(t *testing.T) {
	checkout, err := filepath.Abs("..")
	must(t, err)
	const module = "github.com/klamm-io/klamm"
	// The checkout's own requirements and sums spare the build from the network.
	requirements, err := os.ReadFile("../go.mod")
	must(t, err)
	sums, err := os.ReadFile("../go.sum")
	must(t, err)
	dir := t.TempDir()
	for name, content := range map[string]string{
		"go.mod": strings.Replace(string(requirements), module, "example.com/outside", 1) +
			fmt.Sprintf("\nrequire %[1]s v0.0.0\nreplace %[1]s => %[2]q\n", module, checkout),
		"go.sum": string(sums),
		"main.go": `package main

import (
	"fmt"

	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/serde"
	_ "github.com/klamm-io/klamm/streams/streamstest"
)

func main() {
	t := streams.NewTopology()
	streams.NewTable(t, streams.NewTopic("in", serde.String(), serde.String()), "table")
	fmt.Print(t.Check())
}
`,
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	goTool := func(args ...string) string {
		return command{args: append([]string{"go", "-C", dir}, args...), env: []string{"GOWORK=off", "GOPROXY=off"}}.run(t)
	}
	if output := goTool("run", "."); output != "<nil>" {
		t.Errorf("the program printed %q", output)
	}
	for linked := range strings.FieldsSeq(goTool("list", "-deps", ".")) {
		// groupclient is a client, with nothing under it but franz-go, and sleep has only the standard library.
		isClient := strings.HasPrefix(linked, module+"/streams") || linked == module+"/internal/groupclient" || linked == module+"/internal/sleep"
		if strings.HasPrefix(linked, module) && !isClient || strings.Contains(linked, "pebble") || strings.Contains(linked, "raft") {
			t.Errorf("importing streams links %s", linked)
		}
	}
}
