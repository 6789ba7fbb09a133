//go:build integration

package integration

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const balancedPartitions = 24

// balancedValue gives the partitions different sizes.
func balancedValue(partition int32, offset int64) []byte {
	return fmt.Appendf(nil, "%d/%d%s", partition, offset, strings.Repeat(".", 2000+100*int(partition)))
}

func TestABrokerJoinsFillsAndIsDrainedUnderLoad(t *testing.T) {
	ports, data := freePorts(t, 7), t.TempDir()
	address := func(i int) string { return fmt.Sprint("127.0.0.1:", ports[i]) }
	client := func(options ...kgo.Opt) *kgo.Client {
		c, err := kgo.NewClient(append(options, kgo.SeedBrokers(address(0)), kgo.MetadataMinAge(100*time.Millisecond))...)
		must(t, err)
		t.Cleanup(c.Close)
		return c
	}
	operator := client()
	admin := kadm.NewClient(operator)
	start := func(i int) {
		roles, listeners := "broker", "PLAINTEXT://"+address(i)
		if i < voters {
			roles, listeners = "broker,controller", listeners+",CONTROLLER://"+address(4+i)
		}
		command{args: []string{klamm, "serve", writeFile(t, fmt.Sprintf(`node.id=%d
process.roles=%s
listeners=%s
log.dirs=%s
controller.listener.names=CONTROLLER
controller.quorum.voters=1@%s,2@%s,3@%s
controlled.shutdown.enable=false
klamm.balance.tolerance.bytes=0
klamm.balance.reserve.percent=0`, i+1, roles, listeners, filepath.Join(data, fmt.Sprint(i)), address(4), address(5), address(6)))}}.start(t)
	}
	awaitBrokers := func(count int) {
		eventually(t, func() error {
			m, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), operator)
			if err == nil && len(m.Brokers) != count {
				err = fmt.Errorf("only %d brokers are up", len(m.Brokers))
			}
			return err
		})
	}
	sizes := func() map[int32]int64 {
		dirs, err := admin.DescribeAllLogDirs(t.Context(), nil)
		must(t, err)
		sizes := map[int32]int64{}
		for id, dir := range dirs {
			sizes[id] = dir.Size()
		}
		return sizes
	}
	operate := func(args ...string) {
		t.Log(command{args: append([]string{klamm, "cluster", "-b", address(0)}, args...), input: "y\n"}.run(t))
	}
	for i := range voters {
		start(i)
	}
	awaitBrokers(voters)
	_, err := admin.CreateTopic(t.Context(), balancedPartitions, voters, map[string]*string{"min.insync.replicas": new("2")}, ledger)
	must(t, err)

	producer := client(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.RecordDeliveryTimeout(patience))
	results, rows := kgo.AbortingFirstErrPromise(producer), int64(0)
	writeRow := func() {
		for p := range int32(balancedPartitions) {
			producer.Produce(t.Context(), &kgo.Record{Topic: ledger, Partition: p, Value: balancedValue(p, rows)}, results.Promise())
		}
		rows++
	}
	for range 200 {
		writeRow()
	}
	must(t, producer.Flush(t.Context()))
	load, stopLoad := context.WithCancel(t.Context())
	defer stopLoad()
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for ; load.Err() == nil; time.Sleep(40 * time.Millisecond) {
			writeRow()
		}
	}()

	start(voters)
	awaitBrokers(voters + 1)
	operate("rebalance", "--throttle", "20MB")
	filled := sizes()
	for id := int32(1); id <= voters; id++ {
		if ratio := float64(filled[4]) / float64(filled[id]); ratio < 0.9 || ratio > 1.1 {
			t.Errorf("the new broker is not within 10%% of broker %d: %v", id, filled)
		}
	}
	operate("drain", "4")
	eventually(t, func() error {
		if left := sizes()[4]; left > 0 {
			return fmt.Errorf("the drained broker holds %d bytes", left)
		}
		return nil
	})
	stopLoad()
	<-stopped
	must(t, results.Err())

	reading, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for consumer, left := client(kgo.ConsumeTopics(ledger)), rows*balancedPartitions; left > 0; {
		fetches := consumer.PollFetches(reading)
		if reading.Err() != nil {
			t.Fatalf("%d acknowledged records are missing", left)
		}
		fetches.EachRecord(func(r *kgo.Record) {
			if left--; string(r.Value) != string(balancedValue(r.Partition, r.Offset)) {
				t.Fatalf("offset %d of partition %d holds %.20s", r.Offset, r.Partition, r.Value)
			}
		})
	}
}
