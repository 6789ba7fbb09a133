package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/controller"
)

// A throttle is Kafka's: each topic lists the replicas that are held back, as
// PARTITION:BROKER, and each broker has a rate for all of them together.
const (
	leaderRateKey       = "leader.replication.throttled.rate"
	followerRateKey     = "follower.replication.throttled.rate"
	leaderReplicasKey   = "leader.replication.throttled.replicas"
	followerReplicasKey = "follower.replication.throttled.replicas"
	everyReplica        = "*"
	// minRate catches a number that was meant as megabytes.
	minRate = controller.MinThrottle
)

// parseRate reads --throttle.
func parseRate(text string) (int64, error) {
	if rate, ok := parseBytesPerSecond(text); ok && rate >= minRate {
		return rate, nil
	}
	return 0, usagef("--throttle takes bytes a second, at least 1kB, such as 50MB or 512KiB, not %q", text)
}

// parseBytesPerSecond reads a rate such as 50MB, 1.5GiB/s or 1048576.
func parseBytesPerSecond(text string) (int64, bool) {
	spelled := strings.TrimSuffix(strings.TrimSpace(text), "/s")
	digits := strings.TrimRight(spelled, "kKmMgGiIbB ")
	suffix := strings.TrimSpace(spelled[len(digits):])
	unit, known := map[string]float64{
		"": 1, "b": 1, "k": 1e3, "kb": 1e3, "m": 1e6, "mb": 1e6, "g": 1e9, "gb": 1e9, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30,
	}[strings.ToLower(suffix)]
	number, err := strconv.ParseFloat(digits, 64)
	looksLikeBits := strings.HasSuffix(suffix, "b") && suffix != strings.ToLower(suffix)
	if rate := number * unit; known && err == nil && !looksLikeBits && rate >= 1 && rate < math.MaxInt64 {
		return int64(rate), true
	}
	return 0, false
}

// throttleLists holds the entries of both lists, by topic and key.
type throttleLists map[string]map[string][]string

func (c *cluster) throttleLists(ctx context.Context, topics []string) (throttleLists, error) {
	configs, err := admin.TopicKeys(ctx, c.client, topics, leaderReplicasKey, followerReplicasKey)
	if err != nil {
		return nil, c.Explain(admin.FirstShardError(err))
	}
	lists := throttleLists{}
	for _, topic := range topics {
		lists[topic] = map[string][]string{}
		for _, key := range []string{leaderReplicasKey, followerReplicasKey} {
			lists[topic][key] = strings.FieldsFunc(configs[topic][key], func(r rune) bool { return r == ',' || r == ' ' })
		}
	}
	return lists, nil
}

// throttle holds moves to a rate. It adds to what is throttled already.
func (c *cluster) throttle(ctx context.Context, moves []move, rate int64) error {
	lists, err := c.throttleLists(ctx, topicsOf(keysOf(moves)))
	if err != nil {
		return err
	}
	involved := map[int32]bool{}
	for _, m := range moves {
		for key, brokers := range map[string][]int32{leaderReplicasKey: m.From, followerReplicasKey: m.Adding} {
			for _, id := range brokers {
				involved[id] = true
				if list := lists[m.Topic][key]; len(list) == 0 || list[0] != everyReplica {
					lists[m.Topic][key] = append(list, fmt.Sprintf("%d:%d", m.Partition, id))
				}
			}
		}
	}
	// The lists go first: they are what a later command finds a throttle by.
	if err := c.storeThrottleLists(ctx, lists); err != nil {
		return err
	}
	return c.storeRates(ctx, kadm.AlterConfig{Op: kadm.SetConfig, Value: new(strconv.FormatInt(rate, 10))}, func(id int32) bool { return involved[id] })
}

// unthrottle takes partitions that are not moving off the lists: these or, given
// nil, all. When that empties the last list, it removes the rates too. It
// reports whether it found anything to remove.
func (c *cluster) unthrottle(ctx context.Context, partitions []admin.TopicPartition) (removed bool, err error) {
	moving, err := c.moves(ctx)
	if err != nil {
		return false, err
	}
	all, err := c.placements(ctx, nil)
	if err != nil {
		return false, err
	}
	if partitions == nil {
		partitions = admin.SortedPartitions(all)
	}
	lists, err := c.throttleLists(ctx, topicsOf(admin.SortedPartitions(all)))
	if err != nil {
		return false, err
	}
	released := map[string]bool{}
	for _, tp := range partitions {
		_, isMoving := moving[tp]
		released[fmt.Sprintf("%s:%d", tp.Topic, tp.Partition)] = !isMoving
	}
	changed, left := throttleLists{}, 0
	for topic, byKey := range lists {
		for key, list := range byKey {
			byKey[key] = slices.DeleteFunc(list, func(entry string) bool {
				partition, _, _ := strings.Cut(entry, ":")
				return released[topic+":"+partition]
			})
			if left += len(byKey[key]); len(byKey[key]) < len(list) {
				changed[topic] = byKey
			}
		}
	}
	if len(changed) == 0 {
		return false, nil
	}
	if left == 0 {
		if err := c.storeRates(ctx, kadm.AlterConfig{Op: kadm.DeleteConfig}, func(int32) bool { return true }); err != nil {
			return false, err
		}
	}
	return true, c.storeThrottleLists(ctx, changed)
}

func (c *cluster) storeThrottleLists(ctx context.Context, lists throttleLists) error {
	for _, topic := range slices.Sorted(maps.Keys(lists)) {
		var edits []kadm.AlterConfig
		for key, list := range lists[topic] {
			edit := kadm.AlterConfig{Op: kadm.DeleteConfig, Name: key}
			if slices.Sort(list); len(list) > 0 {
				edit.Op, edit.Value = kadm.SetConfig, new(strings.Join(slices.Compact(list), ","))
			}
			edits = append(edits, edit)
		}
		if err := c.alterError(c.admin.AlterTopicConfigs(ctx, edits, topic)); err != nil {
			return fmt.Errorf("cannot change the throttle of topic %q: %w", topic, err)
		}
	}
	return nil
}

// storeRates passes over fenced brokers, since only a broker itself takes its settings.
func (c *cluster) storeRates(ctx context.Context, edit kadm.AlterConfig, wanted func(int32) bool) error {
	r, err := admin.DescribeRoster(ctx, c.client)
	if err != nil {
		return c.Explain(err)
	}
	edits := []kadm.AlterConfig{edit, edit}
	edits[0].Name, edits[1].Name = leaderRateKey, followerRateKey
	for _, id := range r.Live() {
		if !wanted(id) {
			continue
		}
		if err := c.alterError(c.admin.AlterBrokerConfigs(ctx, edits, id)); err != nil {
			return fmt.Errorf("cannot change the throttle of broker %d: %w", id, err)
		}
	}
	return nil
}

func (c *cluster) alterError(responses kadm.AlterConfigsResponses, err error) error {
	for _, response := range responses {
		if err == nil && !errors.Is(response.Err, kerr.UnknownTopicOrPartition) {
			err = admin.WithMessage(response.Err, response.ErrMessage)
		}
	}
	return c.explainControl(admin.FirstShardError(err))
}
