//go:build integration

package integration

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/record"
)

const (
	archive      = "archive"
	tierPrefix   = "tier/"
	tierInterval = 200 * time.Millisecond
	valueBytes   = 1000
)

// tieredCluster is three processes with one tiered partition.
type tieredCluster struct {
	store *seaweed
	// totalBytes are written in all, and localBytes is the local retention.
	totalBytes, localBytes, segmentBytes int64
	ports                                []int
	data                                 string
	nodes                                [voters + 1]*process
	client                               *kgo.Client
	admin                                *kadm.Client
	noise                                []byte
	written                              int64
}

// tieredPartition is what `klamm topic describe` shows.
type tieredPartition struct {
	Leader     int32
	ISR        []int32
	Start      int64 `json:"start_offset"`
	LocalStart int64 `json:"local_start_offset"`
	TierEnd    int64 `json:"tier_end_offset"`
	End        int64 `json:"end_offset"`
}

func (c *tieredCluster) address(id, which int) string {
	return fmt.Sprintf("127.0.0.1:%d", c.ports[2*(id-1)+which])
}

func (c *tieredCluster) start(t *testing.T, id int) {
	properties := writeFile(t, fmt.Sprintf(`node.id=%[1]d
process.roles=broker,controller
log.dirs=%[2]s/%[1]d
listeners=PLAINTEXT://%[3]s,CONTROLLER://%[4]s
controller.listener.names=CONTROLLER
controller.quorum.voters=1@%s,2@%s,3@%s
log.retention.check.interval.ms=%[8]d
remote.log.manager.task.interval.ms=%[8]d
klamm.tier.url=s3://%s/%s
klamm.tier.endpoint=%s
klamm.tier.region=%s`, id, c.data, c.address(id, 0), c.address(id, 1), c.address(1, 1), c.address(2, 1), c.address(3, 1),
		tierInterval.Milliseconds(), seaweedBucket, tierPrefix, c.store.url, seaweedRegion))
	c.nodes[id] = command{args: []string{klamm, "serve", properties}, env: []string{
		"AWS_ACCESS_KEY_ID=" + seaweedKey, "AWS_SECRET_ACCESS_KEY=" + seaweedSecret, "AWS_EC2_METADATA_DISABLED=true",
	}}.start(t)
}

func (c *tieredCluster) connect(t *testing.T, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(c.address(1, 0), c.address(2, 0), c.address(3, 0)), kgo.MetadataMinAge(patience/300))...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

// klamm runs a command against node 3, which is never killed.
func (c *tieredCluster) klamm(t *testing.T, args ...string) string {
	return command{args: slices.Concat([]string{klamm}, args, []string{"-b", c.address(3, 0)})}.run(t)
}

func (c *tieredCluster) await(t *testing.T, what string, holds func(tieredPartition) bool) (p tieredPartition) {
	t.Helper()
	eventually(t, func() error {
		var topics []struct{ Partitions []tieredPartition }
		must(t, json.Unmarshal([]byte(c.klamm(t, "topic", "describe", archive, "--json")), &topics))
		if p = topics[0].Partitions[0]; p.End != c.written || !holds(p) {
			time.Sleep(tierInterval / 2)
			return fmt.Errorf("waiting for %s with %d records: %+v", what, c.written, p)
		}
		return nil
	})
	return p
}

// awaitTrimmed waits until some brokers have no more on disk than local retention allows.
func (c *tieredCluster) awaitTrimmed(t *testing.T, ids ...int) {
	t.Helper()
	for _, id := range ids {
		// The wait starts anew with each step forward, since a gigabyte takes a while.
		for size := c.diskBytes(id); size > c.localBytes+3*c.segmentBytes; {
			eventually(t, func() error {
				before := size
				if size = c.diskBytes(id); size >= before {
					return fmt.Errorf("node %d keeps %d bytes", id, size)
				}
				return nil
			})
		}
	}
}

func (c *tieredCluster) diskBytes(id int) (size int64) {
	// Files vanish during the walk.
	_ = filepath.WalkDir(fmt.Sprintf("%s/%d", c.data, id), func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(path); err == nil && strings.Contains(path, archive+"-0") && filepath.Ext(path) == ".log" {
			size += info.Size()
		}
		return nil
	})
	return size
}

func (c *tieredCluster) value(offset int64) []byte { return c.noise[offset:][:valueBytes] }

// write adds a share of the data, and calls midway when half of that is on its way.
func (c *tieredCluster) write(t *testing.T, percent int64, midway func()) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 4*patience)
	defer cancel()
	var failure kgo.FirstErrPromise
	count := c.totalBytes / valueBytes * percent / 100
	for i := range count {
		if i == count/2 && midway != nil {
			midway()
		}
		c.client.Produce(ctx, &kgo.Record{Topic: archive, Value: c.value(c.written + i)}, failure.Promise())
	}
	must(t, failure.Err())
	c.written += count
}

// read checks every record below an offset, and returns how long that took.
func (c *tieredCluster) read(t *testing.T, end int64) time.Duration {
	t.Helper()
	consumer := c.connect(t, kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{archive: {0: kgo.NewOffset().At(0)}}), kgo.ConsumeResetOffset(kgo.NoResetOffset()))
	defer consumer.Close()
	began := time.Now()
	for next := int64(0); next < end; {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		fetches := consumer.PollFetches(ctx)
		if cancel(); fetches.Err() != nil {
			t.Fatalf("at offset %d: %v", next, fetches.Err())
		}
		for r := range fetches.RecordsAll() {
			if r.Offset != next || !bytes.Equal(r.Value, c.value(next)) {
				t.Fatalf("got offset %d for %d, or another value", r.Offset, next)
			}
			next++
		}
	}
	return time.Since(began)
}

func (c *tieredCluster) assign(t *testing.T, replicas ...int32) {
	t.Helper()
	eventually(t, func() error {
		moved, err := c.admin.AlterPartitionAssignments(t.Context(), kadm.AlterPartitionAssignmentsReq{archive: {0: replicas}})
		if err != nil {
			return err
		}
		return moved.Error()
	})
	c.await(t, fmt.Sprint("replicas ", replicas), func(p tieredPartition) bool {
		_, _ = c.admin.ElectLeaders(t.Context(), kadm.ElectPreferredReplica, kadm.TopicsSet{archive: {0: {}}}) // The leader shows whether it worked.
		return p.Leader == replicas[0] && slices.Equal(slices.Sorted(slices.Values(p.ISR)), slices.Sorted(slices.Values(replicas)))
	})
}

// TestTier writes 100 MB, or with KLAMM_BENCH=1 writes 2 GB and compares a cold read with plain GETs.
func TestTier(t *testing.T) {
	c := &tieredCluster{store: startSeaweed(t), totalBytes: 100e6, localBytes: 4e6, segmentBytes: 2 << 20, ports: freePorts(t, 2*voters), data: t.TempDir()}
	bench := os.Getenv("KLAMM_BENCH") == "1"
	if bench {
		c.totalBytes, c.localBytes, c.segmentBytes = 2e9, 50e6, 16<<20
	}
	c.noise = make([]byte, c.totalBytes/valueBytes+valueBytes)
	_, _ = rand.Read(c.noise) // It cannot fail.
	for id := 1; id <= voters; id++ {
		c.start(t, id)
	}
	c.client = c.connect(t, kgo.ProducerBatchCompression(kgo.NoCompression()))
	c.admin = kadm.NewClient(c.client)
	eventually(t, func() error {
		_, err := c.admin.CreateTopic(t.Context(), 1, 2, map[string]*string{
			"remote.storage.enable": new("true"), "min.insync.replicas": new("1"),
			"segment.bytes": new(fmt.Sprint(c.segmentBytes)), "local.retention.bytes": new(fmt.Sprint(c.localBytes)),
		}, archive)
		return err
	})
	c.assign(t, 1, 2)

	c.write(t, 70, c.nodes[1].kill)
	c.start(t, 1)
	c.await(t, "both replicas", func(p tieredPartition) bool { return len(p.ISR) == 2 })
	c.awaitTrimmed(t, 1, 2)
	c.read(t, c.written)

	c.survivesOutage(t)

	c.assign(t, 3, 1)
	if size := c.diskBytes(3); size > c.localBytes+3*c.segmentBytes {
		t.Errorf("the new replica has %d bytes", size)
	}
	p := c.await(t, "the tail alone", func(p tieredPartition) bool {
		return p.Start == 0 && p.LocalStart > c.written*8/10 && p.TierEnd >= p.LocalStart
	})
	if bench {
		c.compareWithGets(t, p.LocalStart)
	}
	c.write(t, 10, nil)
	c.await(t, "uploads by the new leader", func(now tieredPartition) bool { return now.LocalStart > p.End })
	c.read(t, c.written)
	if shown := c.klamm(t, "topic", "describe", archive); !strings.Contains(shown, "TIERED") || !strings.Contains(shown, fmt.Sprintf("-%d\n", c.written-1)) {
		t.Errorf("the ranges are missing from\n%s", shown)
	}

	c.klamm(t, "topic", "delete", archive)
	eventually(t, func() error {
		if keys := c.store.keys(t, tierPrefix); len(keys) > 0 {
			return fmt.Errorf("%d objects are left, such as %s", len(keys), keys[0])
		}
		return nil
	})
}

// survivesOutage freezes the store, so that calls to it hang.
func (c *tieredCluster) survivesOutage(t *testing.T) {
	anyState := func(tieredPartition) bool { return true }
	must(t, c.store.cmd.Process.Signal(syscall.SIGSTOP))
	c.write(t, 2, nil)
	time.Sleep(2 * tierInterval)
	before, sizes := c.await(t, "the first writes", anyState), []int64{c.diskBytes(1), c.diskBytes(2)}
	c.write(t, 18, nil)
	time.Sleep(5 * tierInterval)
	if after := c.await(t, "all writes", anyState); after.Start != 0 || after.LocalStart != before.LocalStart || after.TierEnd != before.TierEnd {
		t.Errorf("without a store, the partition went from %+v to %+v", before, after)
	}
	for i, size := range sizes {
		if grown := c.diskBytes(i+1) - size; grown < c.totalBytes*18/100 {
			t.Errorf("without a store, node %d grew by only %d bytes", i+1, grown)
		}
	}
	must(t, c.store.cmd.Process.Signal(syscall.SIGCONT))
	c.awaitTrimmed(t, 1, 2)
}

// compareWithGets needs a leader that has read nothing from the tier. The first round of GETs warms the store for both.
func (c *tieredCluster) compareWithGets(t *testing.T, end int64) {
	var plain float64
	for range 2 {
		var size int64
		keys, began := c.store.keys(t, tierPrefix), time.Now()
		for _, key := range slices.DeleteFunc(keys, func(key string) bool { return !strings.HasSuffix(key, ".log") }) {
			object, err := c.store.client.GetObject(t.Context(), &s3.GetObjectInput{Bucket: new(seaweedBucket), Key: &key})
			must(t, err)
			n, err := io.Copy(io.Discard, object.Body)
			must(t, err)
			must(t, object.Body.Close())
			size += n
		}
		plain = float64(size) / 1e6 / time.Since(began).Seconds()
	}
	show := func(what string, took time.Duration) {
		rate := float64(end*valueBytes) / 1e6 / took.Seconds()
		fmt.Printf("%s: %.0f MB/s; plain GET: %.0f MB/s; %.0f%%\n", what, rate, plain, 100*rate/plain)
	}
	// Each pass is cold, since the cache holds a small part of the data.
	for range 3 {
		show("cold read by a consumer that checks every record", c.read(t, end))
		show("cold read by bare fetches", c.fetch(t, end))
	}
}

// fetch reads from node 3 as the GETs do, into one buffer and without decoding records, and returns how long that took.
func (c *tieredCluster) fetch(t *testing.T, end int64) time.Duration {
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", c.address(3, 0))
	must(t, err)
	defer func() { _ = conn.Close() }()
	must(t, conn.SetDeadline(time.Now().Add(patience)))
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.PartitionMaxBytes = 4 << 20
	req := kmsg.NewPtrFetchRequest()
	req.Version, req.MinBytes, req.MaxWaitMillis = 11, 1, 500
	frame, began := make([]byte, 8<<20), time.Now()
	for partition.FetchOffset < end {
		req.Topics = []kmsg.FetchRequestTopic{{Topic: archive, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
		_, err := conn.Write(kmsg.NewRequestFormatter().AppendRequest(nil, req, 0))
		must(t, err)
		_, err = io.ReadFull(conn, frame[:8]) // The size and the correlation id.
		must(t, err)
		body := frame[:binary.BigEndian.Uint32(frame)-4]
		_, err = io.ReadFull(conn, body)
		must(t, err)
		resp := kmsg.FetchResponse{Version: req.Version}
		must(t, resp.ReadFrom(body))
		got := resp.Topics[0].Partitions[0]
		must(t, kerr.ErrorForCode(got.ErrorCode))
		for rest := got.RecordBatches; len(rest) > 0; rest = rest[record.Batch(rest).Size():] {
			partition.FetchOffset = record.Batch(rest).NextOffset()
		}
	}
	return time.Since(began)
}
