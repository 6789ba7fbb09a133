package settings

import (
	"errors"
	"math"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/config"
)

const (
	bootstrapKey = config.BootstrapServersKey
	policyKey    = "connector.client.config.override.policy"
	allowlistKey = "connector.client.config.override.allowlist"
)

func millis(name, byDefault string, least int64) connect.Setting {
	return connect.Setting{Name: name, Kind: connect.KindLong, Default: byDefault, Check: AtLeast(least)}
}

func refused(name, why string) connect.Setting {
	return connect.Setting{Name: name, Check: func(string) error { return errors.New(why) }}
}

var workerKeys = []connect.Setting{
	{Name: bootstrapKey, Kind: connect.KindList, Default: "localhost:9092", Required: true},
	{Name: "group.id"},
	{Name: "client.id"},
	{Name: "key.converter", Default: "org.apache.kafka.connect.json.JsonConverter", Required: true},
	{Name: "value.converter", Default: "org.apache.kafka.connect.json.JsonConverter", Required: true},
	{Name: "header.converter", Default: "org.apache.kafka.connect.storage.SimpleHeaderConverter", Required: true},
	{Name: "offset.storage.file.filename"},
	{Name: "config.storage.topic", Check: CheckTopic},
	{Name: "offset.storage.topic", Check: CheckTopic},
	{Name: "status.storage.topic", Check: CheckTopic},
	{Name: "config.storage.replication.factor", Kind: connect.KindInt, Check: CheckCount(math.MaxInt16)},
	{Name: "offset.storage.replication.factor", Kind: connect.KindInt, Check: CheckCount(math.MaxInt16)},
	{Name: "status.storage.replication.factor", Kind: connect.KindInt, Check: CheckCount(math.MaxInt16)},
	{Name: "offset.storage.partitions", Kind: connect.KindInt, Default: "25", Check: CheckCount(math.MaxInt32)},
	{Name: "status.storage.partitions", Kind: connect.KindInt, Default: "5", Check: CheckCount(math.MaxInt32)},
	{Name: "exactly.once.source.support", Default: "disabled", Choices: []string{"disabled", "preparing", "enabled"}},
	millis("offset.flush.interval.ms", "1000", 1),
	millis("offset.flush.timeout.ms", "5000", 1),
	millis("task.shutdown.graceful.timeout.ms", "5000", 0),
	millis("session.timeout.ms", "10000", 1),
	millis("heartbeat.interval.ms", "3000", 1),
	millis("rebalance.timeout.ms", "60000", 1),
	millis("scheduled.rebalance.max.delay.ms", "5000", 0),
	{Name: "listeners", Kind: connect.KindList, Default: "http://127.0.0.1:8083", Required: true},
	{Name: "rest.advertised.host.name"},
	{Name: "rest.advertised.port", Kind: connect.KindInt, Check: CheckCount(math.MaxUint16)},
	{Name: "rest.advertised.listener", Choices: []string{"http", "https"}},
	{Name: "topic.tracking.enable", Kind: connect.KindBool, Default: "true"},
	{Name: "topic.tracking.allow.reset", Kind: connect.KindBool, Default: "true"},
	{Name: "topic.creation.enable", Kind: connect.KindBool, Default: "true"},
	{Name: policyKey, Default: "All"},
	{Name: allowlistKey, Kind: connect.KindList},
	{Name: "config.providers", Kind: connect.KindList},
	{Name: "rest.extension.classes", Kind: connect.KindList},
	{Name: "access.control.allow.origin", Kind: connect.KindList},
	{Name: "access.control.allow.methods", Kind: connect.KindList},
	refused("admin.listeners", "there is no separate admin listener; remove the key"),
}
