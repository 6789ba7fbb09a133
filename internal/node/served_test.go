package node_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator/txn"
)

// survey writes down what a node serves.
type survey struct {
	*rig
	admin *kadm.Client
	// restarts is taken off each current leader epoch.
	restarts int32
	text     strings.Builder
}

// served returns all that clients can learn of the node's data, as it was some restarts ago.
func (r *rig) served(restarts int32) string {
	s := &survey{rig: r, admin: kadm.NewClient(r.client()), restarts: restarts}
	cluster, err := s.admin.Metadata(r.t.Context())
	must(r.t, err)
	s.printf("cluster %s", cluster.Cluster)
	s.overrides(s.admin.DescribeBrokerConfigs(r.t.Context(), 1))
	for _, topic := range cluster.Topics.Sorted() {
		if topic.Topic == txn.Topic {
			s.transactions()
			continue
		}
		if topic.IsInternal {
			s.groups()
			continue
		}
		s.printf("topic %s id=%s", topic.Topic, topic.ID)
		s.overrides(s.admin.DescribeTopicConfigs(r.t.Context(), topic.Topic))
		for _, p := range topic.Partitions.Sorted() {
			s.partition(p)
		}
	}
	return s.text.String()
}

func (s *survey) groups() {
	groups, err := s.admin.ListGroups(s.t.Context())
	must(s.t, err)
	for _, g := range groups.Sorted() {
		s.printf("group %s protocol=%q state=%s", g.Group, g.ProtocolType, g.State)
		offsets, err := s.admin.FetchOffsets(s.t.Context(), g.Group)
		must(s.t, cmp.Or(err, offsets.Error()))
		for _, o := range offsets.Sorted() {
			s.printf("  %s-%d at=%d epoch=%d note=%q", o.Topic, o.Partition, o.At, o.LeaderEpoch, o.Metadata)
		}
	}
}

func (s *survey) transactions() {
	described, err := s.admin.DescribeTransactions(s.t.Context())
	must(s.t, err)
	for _, d := range described.Sorted() {
		must(s.t, d.Err)
		s.printf("transaction %s %s producer=%d/%d started=%d %v", d.TxnID, d.State, d.ProducerID, d.ProducerEpoch, d.StartTimestamp, d.Topics.Sorted())
	}
}

// committed notes what a read_committed consumer gets, up to the last stable offset.
func (s *survey) committed(p kadm.PartitionDetail, start int64) {
	listed, err := s.admin.ListCommittedOffsets(s.t.Context(), p.Topic)
	must(s.t, cmp.Or(err, listed.Error()))
	var offsets []int64
	stable := listed[p.Topic][p.Partition].Offset
	for _, r := range s.consume(p, start, stable, kgo.ReadCommitted()) {
		if !r.Attrs.IsControl() {
			offsets = append(offsets, r.Offset)
		}
	}
	s.printf("    stable=%d committed=%v", stable, offsets)
}

func (s *survey) printf(format string, args ...any) { fmt.Fprintf(&s.text, format+"\n", args...) }

func (s *survey) overrides(resources kadm.ResourceConfigs, err error) {
	must(s.t, cmp.Or(err, resources[0].Err))
	configs := resources[0].Configs
	slices.SortFunc(configs, func(a, b kadm.Config) int { return cmp.Compare(a.Key, b.Key) })
	for _, c := range configs {
		if c.Source != kmsg.ConfigSourceDefaultConfig && c.Source != kmsg.ConfigSourceStaticBrokerConfig {
			s.printf("  %s=%s from %s", c.Key, c.MaybeValue(), c.Source)
		}
	}
}

func (s *survey) partition(p kadm.PartitionDetail) {
	ctx := s.t.Context()
	offset := func(listed kadm.ListedOffsets, err error) int64 {
		must(s.t, cmp.Or(err, listed.Error()))
		return listed[p.Topic][p.Partition].Offset
	}
	start, end := offset(s.admin.ListStartOffsets(ctx, p.Topic)), offset(s.admin.ListEndOffsets(ctx, p.Topic))
	epoch := p.LeaderEpoch - s.restarts
	s.printf("  partition %d start=%d end=%d epoch=%d", p.Partition, start, end, epoch)

	records := s.consume(p, start, end, kgo.ReadUncommitted())
	if slices.ContainsFunc(records, func(r *kgo.Record) bool { return r.Attrs.IsTransactional() }) {
		s.committed(p, start)
	}
	for i, r := range records {
		s.printf("    %d epoch=%d time=%d/%d codec=%d producer=%d/%d key=%s value=%s headers=%s", r.Offset, r.LeaderEpoch,
			r.Timestamp.UnixMilli(), r.Attrs.TimestampType(), r.Attrs.CompressionType(), r.ProducerID, r.ProducerEpoch,
			quote(r.Key), quote(r.Value), quoteHeaders(r.Headers))
		if i%10 == 9 && r.Attrs.CompressionType() == 0 {
			s.printf("    its time leads to %d", offset(s.admin.ListOffsetsAfterMilli(ctx, r.Timestamp.UnixMilli(), p.Topic)))
		}
		if i == len(records)-1 || records[i+1].LeaderEpoch != r.LeaderEpoch {
			var request kadm.OffsetForLeaderEpochRequest
			request.Add(p.Topic, p.Partition, r.LeaderEpoch)
			ends, err := s.admin.OffsetForLeaderEpoch(ctx, request)
			must(s.t, cmp.Or(err, ends[p.Topic][p.Partition].Err))
			s.printf("    its epoch ends at %d", ends[p.Topic][p.Partition].EndOffset)
		}
	}
	described, err := s.admin.DescribeProducers(ctx, kadm.TopicsSet{p.Topic: {p.Partition: {}}})
	must(s.t, cmp.Or(err, described[p.Topic].Partitions[p.Partition].Err))
	for _, d := range described.SortedProducers() {
		s.printf("    producer %d/%d sequence=%d time=%d", d.ProducerID, d.ProducerEpoch, d.LastSequence, d.LastTimestamp)
	}
}

func (s *survey) consume(p kadm.PartitionDetail, start, end int64, level kgo.IsolationLevel) (records []*kgo.Record) {
	client := s.client(
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{p.Topic: {p.Partition: kgo.NewOffset().At(start)}}),
		kgo.WithDecompressor(bubbleDecompressor{}), kgo.FetchIsolationLevel(level), kgo.KeepControlRecords(),
	)
	defer client.Close()
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	defer cancel()
	for next := start; next < end; next = records[len(records)-1].Offset + 1 {
		fetches := client.PollFetches(ctx)
		must(s.t, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

// bubbleDecompressor closes its zstd decoder itself. franz-go leaves that to a
// finalizer, and closing a bubble's channel from outside it is fatal.
type bubbleDecompressor struct{}

func (bubbleDecompressor) Decompress(src []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if codec != kgo.CodecZstd {
		return kgo.DefaultDecompressor().Decompress(src, codec)
	}
	decoder, err := zstd.NewReader(nil)
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	return decoder.DecodeAll(src, nil)
}

func quote(b []byte) string {
	if b == nil {
		return "null"
	}
	return fmt.Sprintf("%q", b)
}

func quoteHeaders(headers []kgo.RecordHeader) (quoted []string) {
	for _, h := range headers {
		quoted = append(quoted, fmt.Sprintf("%q:%s", h.Key, quote(h.Value)))
	}
	return quoted
}
