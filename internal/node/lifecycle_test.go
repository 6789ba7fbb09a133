package node_test

import (
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/node"
)

func TestKafkasSamplePropertiesStartANode(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.file = "../config/testdata/server.properties"
		n := r.start()
		must(t, n.CreateTopic(t.Context(), "t", 1, -1))
		want := []node.Address{
			{Listener: "PLAINTEXT", Bound: nodeIP + ":19092", Advertised: "localhost:19092"},
			{Listener: "CONTROLLER", Bound: nodeIP + ":19093", Advertised: "localhost:19093", Controller: true},
		}
		if got := n.Addresses(); fmt.Sprint(got) != fmt.Sprint(want) || n.HTTPAddress() != "" {
			t.Errorf("the node is at %v and HTTP at %q, want %v and no HTTP", got, n.HTTPAddress(), want)
		}
		if !strings.Contains(r.logged(), "num.network.threads") {
			t.Errorf("no notice names the keys that do nothing: %s", r.logged())
		}
	})
}

func TestCloseLeavesNothingBehind(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		n := r.start(withHTTP)
		must(t, n.CreateTopic(t.Context(), "t", 1, -1))
		r.produce("t", "a")
		for _, address := range []string{nodeAddr, httpAddr} {
			_, err := r.network.Host("10.0.0.3").Dial(t.Context(), "tcp", address)
			must(t, err)
		}
		synctest.Wait()
		must(t, errors.Join(n.Close(), n.Close()))
		synctest.Wait()

		stacks := make([]byte, 1<<20)
		ours := regexp.MustCompile(`klamm/internal/(\w+)\.|net/http\.`)
		for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
			if ours.MatchString(stack) && !strings.Contains(stack, "node_test.") {
				t.Errorf("a goroutine is left:\n%s", stack)
			}
		}
		if open := r.disk.OpenFiles(); open != 0 {
			t.Errorf("%d files are open", open)
		}
		r.start(withHTTP)
	})
}

func TestDeletedTopicsAreForgotten(t *testing.T) {
	// With frequent snapshots, the file holds only what is remembered.
	const snapshots = "metadata.log.max.record.bytes.between.snapshots=1"
	simulate(t, func(t *testing.T, r *rig) {
		n := r.start(snapshots)
		admin := kadm.NewClient(r.client())
		churn := func(count int) (remembered int) {
			var names []string
			for i := range count {
				names = append(names, fmt.Sprint("doomed", i))
			}
			created, err := admin.CreateTopics(t.Context(), 1, 1, nil, names...)
			must(t, errors.Join(err, created.Error()))
			r.produce(names[0], "a")
			deleted, err := admin.DeleteTopics(t.Context(), names...)
			must(t, errors.Join(err, deleted.Error()))
			synctest.Wait()
			return n.Image().TombstoneCount()
		}
		if got := churn(1000); got != 0 {
			t.Errorf("a running node remembers %d of 1000 deleted topics", got)
		}
		if got := churn(3); got != 3 {
			t.Errorf("a running node remembers %d of 3 deleted topics", got)
		}
		r.disk.PowerCut()
		_ = n.Close() // It has lost its disk.
		r.start(snapshots)
		synctest.Wait()
		for name, data := range r.files() {
			if strings.Contains(name+data, "doomed") || strings.HasSuffix(name, ".log") {
				t.Errorf("after a restart, %s still has a deleted topic", name)
			}
		}
	})
}

func TestAFullDiskAllowsARestartAndADeletion(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		n := r.start()
		must(t, n.CreateTopic(t.Context(), "t", 1, -1))
		r.produce("t", "a")
		r.disk.SetCapacity(r.disk.Used())
		var err error
		for i, partitions := 0, int32(4096); partitions > 0; i++ {
			if err = n.CreateTopic(t.Context(), fmt.Sprint("filler", i), partitions, -1); err != nil {
				partitions /= 2
			} else {
				_, err = kadm.NewClient(r.client()).DeleteTopic(t.Context(), fmt.Sprint("filler", i))
			}
		}
		if !errors.Is(err, kerr.KafkaStorageError) || n.Err() != nil {
			t.Fatalf("got %v and %v, want a retriable error from a healthy node", err, n.Err())
		}
		must(t, n.Close())
		n = r.start()
		_, err = kadm.NewClient(r.client()).DeleteTopic(t.Context(), "t")
		must(t, err)
		r.disk.SetCapacity(simdisk.DefaultCapacity)
		must(t, n.CreateTopic(t.Context(), "large", 10_000, -1))
	})
}
