package settings

import (
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect"
)

// tuning is a key of a Kafka client. Without options, a caller of ClientConfig reads it.
type tuning struct {
	connect.Setting
	options func(connect.Config) []kgo.Opt
}

// hints tune what franz-go decides by itself and change no result, so a connector's config may carry them over.
var hints = []string{"batch.size", "retries", "max.block.ms", "max.in.flight.requests.per.connection", "send.buffer.bytes", "receive.buffer.bytes", "reconnect.backoff.ms", "reconnect.backoff.max.ms"}

func duration[O kgo.Opt](name string, least int64, option func(time.Duration) O) tuning {
	return tuning{millis(name, "", least), func(c connect.Config) []kgo.Opt { return []kgo.Opt{option(c.Millis(name))} }}
}

func size[N int | int32, O kgo.Opt](name string, least int64, option func(N) O) tuning {
	return tuning{connect.Setting{Name: name, Kind: connect.KindInt, Check: AtLeast(least)}, func(c connect.Config) []kgo.Opt { return []kgo.Opt{option(N(c.Int(name)))} }}
}

func text[O kgo.Opt](name string, option func(string) O) tuning {
	return tuning{connect.Setting{Name: name}, func(c connect.Config) []kgo.Opt { return []kgo.Opt{option(c[name])} }}
}

func choice(name string, options map[string][]kgo.Opt) tuning {
	t := tuning{connect.Setting{Name: name}, func(c connect.Config) []kgo.Opt { return options[c[name]] }}
	for value := range options {
		t.Choices = append(t.Choices, value)
	}
	slices.SortFunc(t.Choices, strings.Compare)
	return t
}

var commonTuning = []tuning{
	text("client.id", kgo.ClientID),
	duration("request.timeout.ms", 1000, func(d time.Duration) kgo.Opt { return kgo.RequestTimeoutOverhead(min(d, 15*time.Minute)) }),
	duration("metadata.max.age.ms", 5000, func(d time.Duration) kgo.Opt { return kgo.MetadataMaxAge(min(d, time.Hour)) }),
	duration("retry.backoff.ms", 1, func(d time.Duration) kgo.Opt { return kgo.RetryBackoffFn(func(int) time.Duration { return d }) }),
}

var producerTuning = append([]tuning{
	// With fewer acknowledgements, a source's offsets could pass records that are then lost.
	choice("acks", map[string][]kgo.Opt{"all": nil, "-1": nil}),
	choice("enable.idempotence", map[string][]kgo.Opt{"true": nil, "false": {kgo.DisableIdempotentWrite()}}),
	choice("compression.type", map[string][]kgo.Opt{
		"none": {kgo.ProducerBatchCompression(kgo.NoCompression())}, "gzip": {kgo.ProducerBatchCompression(kgo.GzipCompression())},
		"snappy": {kgo.ProducerBatchCompression(kgo.SnappyCompression())}, "lz4": {kgo.ProducerBatchCompression(kgo.Lz4Compression())},
		"zstd": {kgo.ProducerBatchCompression(kgo.ZstdCompression())},
	}),
	duration("linger.ms", 0, kgo.ProducerLinger),
	duration("delivery.timeout.ms", 1000, kgo.RecordDeliveryTimeout),
	duration("transaction.timeout.ms", 1, kgo.TransactionTimeout),
	size("max.request.size", 512, kgo.ProducerBatchMaxBytes),
	size("buffer.memory", 1, kgo.MaxBufferedBytes),
}, commonTuning...)

var consumerTuning = append([]tuning{
	{Setting: connect.Setting{Name: "group.id"}},
	{Setting: connect.Setting{Name: "max.poll.records", Kind: connect.KindInt, Check: AtLeast(1)}},
	choice("auto.offset.reset", map[string][]kgo.Opt{
		"earliest": {kgo.ConsumeResetOffset(kgo.NewOffset().AtStart())}, "latest": {kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd())},
	}),
	choice("isolation.level", map[string][]kgo.Opt{
		"read_committed": {kgo.FetchIsolationLevel(kgo.ReadCommitted())}, "read_uncommitted": {kgo.FetchIsolationLevel(kgo.ReadUncommitted())},
	}),
	choice("enable.auto.commit", map[string][]kgo.Opt{"false": nil}),
	text("client.rack", kgo.Rack),
	size("fetch.min.bytes", 1, kgo.FetchMinBytes),
	size("fetch.max.bytes", 1, kgo.FetchMaxBytes),
	size("max.partition.fetch.bytes", 1, kgo.FetchMaxPartitionBytes),
	duration("fetch.max.wait.ms", 10, kgo.FetchMaxWait),
	duration("session.timeout.ms", 100, kgo.SessionTimeout),
	duration("heartbeat.interval.ms", 1, kgo.HeartbeatInterval),
	duration("max.poll.interval.ms", 100, kgo.RebalanceTimeout),
}, commonTuning...)

func (r Role) tuning() []tuning {
	return [...][]tuning{commonTuning, producerTuning, consumerTuning, commonTuning}[r]
}

func (r Role) tunes(key string) bool {
	return slices.ContainsFunc(r.tuning(), func(t tuning) bool { return t.Name == key })
}

func (r Role) settings() (all []connect.Setting) {
	for _, t := range r.tuning() {
		all = append(all, t.Setting)
	}
	return all
}

// Unheeded returns the overrides in a connector's config that are accepted but change nothing.
func Unheeded(cfg connect.Config) (keys []string) {
	for _, role := range []Role{Producer, Consumer, Admin} {
		for _, hint := range hints {
			if _, set := cfg[role.OverridePrefix()+hint]; set && !role.tunes(hint) {
				keys = append(keys, role.OverridePrefix()+hint)
			}
		}
	}
	return keys
}
