package mirror

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/connectors/vet"
)

const (
	sourcePrefix = "source.cluster."
	targetPrefix = "target.cluster."

	defaultPolicy  = javaPackage + "DefaultReplicationPolicy"
	identityPolicy = javaPackage + "IdentityReplicationPolicy"
)

func commonSettings() []connect.Setting {
	settings := []connect.Setting{
		{Name: sourcePrefix + "alias", Required: true, Check: checkName, Doc: "The name of the cluster that is read."},
		{Name: targetPrefix + "alias", Default: "target", Check: checkName, Doc: "The name of the cluster that is written."},
		{Name: targetPrefix + "bootstrap.servers", Kind: connect.KindList, Doc: "Brokers of the target. Unless it is set, the worker's connection is used."},
		{Name: "replication.policy.class", Default: defaultPolicy, Choices: []string{defaultPolicy, identityPolicy}, Doc: "Whether a copy's name starts with the source's alias."},
		{Name: "replication.policy.separator", Default: ".", Check: checkName, Doc: "What comes between an alias and a topic."},
		flag("replication.policy.internal.topic.separator.enabled", true, "Whether the mirror's own topics use that separator too."),
		{Name: "admin.timeout.ms", Kind: connect.KindLong, Default: "60000", Check: vet.AtLeast(1), Doc: "The time for one round of work on topics or groups."},
		only("enabled", "true", "stop the connector instead"),
		only("forwarding.admin.class", "org.apache.kafka.clients.admin.ForwardingAdmin", noJava),
	}
	for _, prefix := range []string{sourcePrefix, targetPrefix} {
		for _, name := range []string{"sasl.jaas.config", "sasl.oauthbearer.client.credentials.client.secret", "ssl.key.password", "ssl.keystore.key", "ssl.keystore.password", "ssl.truststore.password"} {
			settings = append(settings, connect.Setting{Name: prefix + name, Kind: connect.KindPassword, Doc: "As for a Kafka client."})
		}
	}
	return settings
}

// readerSettings are those of the connectors that read the source.
func readerSettings() []connect.Setting {
	return []connect.Setting{
		{Name: sourcePrefix + "bootstrap.servers", Kind: connect.KindList, Required: true, Doc: "Brokers of the source."},
		patterns("topics", ".*", "The topics to mirror."),
		patterns("topics.exclude", `mm2.*\.internal, .*\.replica, __.*`, "The topics to leave out."),
		{Name: "offset-syncs.topic.location", Default: "source", Choices: []string{"source", "target"}, Doc: "The cluster that keeps the offset syncs."},
		only("topic.filter.class", javaPackage+"DefaultTopicFilter", noJava),
	}
}

func sourceSettings() []connect.Setting {
	return slices.Concat([]connect.Setting{
		replicas("replication.factor", 2),
		replicas("offset-syncs.topic.replication.factor", 3),
		patterns("config.properties.exclude", "follower.replication.throttled.replicas, leader.replication.throttled.replicas, "+
			"message.timestamp.difference.max.ms, log.message.timestamp.before.max.ms, log.message.timestamp.after.max.ms, "+
			"message.timestamp.type, unclean.leader.election.enable, min.insync.replicas", "The topic configs that are not copied."),
		{Name: "offset.lag.max", Kind: connect.KindLong, Default: "100", Check: vet.AtLeast(0), Doc: "The most records of a partition from one offset sync to the next."},
		flag("emit.offset-syncs.enabled", true, "Whether to write the offset syncs, which translation needs."),
		flag("heartbeats.replication.enabled", true, "Whether topics of heartbeats are mirrored whatever the filters say."),
		only("sync.topic.acls.enabled", "false", "ACLs are not mirrored, so create them on the target"),
		only("use.defaults.from", "target", "set the defaults on the target's brokers"),
		only("config.property.filter.class", javaPackage+"DefaultConfigPropertyFilter", noJava),
	}, periodic("refresh.topics", true, 600, "look for new topics and partitions"), periodic("sync.topic.configs", true, 600, "copy changes of topic configs"))
}

func checkpointSettings() []connect.Setting {
	return slices.Concat([]connect.Setting{
		patterns("groups", ".*", "The groups whose offsets are translated."),
		patterns("groups.exclude", "console-consumer-.*, connect-.*, __.*", "The groups to leave out."),
		replicas("checkpoints.topic.replication.factor", 3),
		only("group.filter.class", javaPackage+"DefaultGroupFilter", noJava),
	}, periodic("refresh.groups", true, 600, "look for new groups"), periodic("emit.checkpoints", true, 60, "write checkpoints"),
		periodic("sync.group.offsets", false, 60, "commit translated offsets on the target"))
}

func heartbeatSettings() []connect.Setting {
	return append(periodic("emit.heartbeats", true, 1, "write a heartbeat"), replicas("heartbeats.topic.replication.factor", 3))
}

const noJava = "Java classes cannot be loaded"

// only declares a setting of MirrorMaker of which one value is built.
func only(name, value, advice string) connect.Setting {
	return connect.Setting{Name: name, Default: value, Doc: "Only the default is supported.", Check: func(given string) error {
		if !strings.EqualFold(strings.TrimSpace(given), value) {
			return fmt.Errorf("only %s is supported: %s", value, advice)
		}
		return nil
	}}
}

func flag(name string, on bool, doc string) connect.Setting {
	return connect.Setting{Name: name, Kind: connect.KindBool, Default: strconv.FormatBool(on), Doc: doc}
}

func periodic(name string, on bool, seconds int, job string) []connect.Setting {
	return []connect.Setting{
		flag(name+".enabled", on, "Whether to "+job+"."),
		{Name: name + ".interval.seconds", Kind: connect.KindLong, Default: strconv.Itoa(seconds), Doc: "How often to " + job + ". Below 0 is never."},
	}
}

// interval returns the period of a job that periodic declared, or 0 if it is off.
func interval(cfg connect.Config, name string) time.Duration {
	seconds := cfg.Int(name + ".interval.seconds")
	if !cfg.Bool(name+".enabled") || seconds < 0 {
		return 0
	}
	return max(time.Duration(min(seconds, math.MaxInt32))*time.Second, pollWait)
}

func replicas(name string, n int) connect.Setting {
	return connect.Setting{Name: name, Kind: connect.KindInt, Default: strconv.Itoa(n), Doc: "The replicas of a new topic, or -1 for the cluster's default.", Check: func(value string) error {
		if n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 16); err != nil || n == 0 || n < -1 {
			return errors.New("must be from 1 to 32767, or -1 for the cluster's default")
		}
		return nil
	}}
}

var topicCharacters = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,200}$`)

func checkName(value string) error {
	if !topicCharacters.MatchString(value) {
		return errors.New("becomes part of topics' names, so it takes up to 200 letters, digits, dots, dashes and underscores")
	}
	return nil
}

func patterns(name, value, doc string) connect.Setting {
	return connect.Setting{Name: name, Kind: connect.KindList, Default: value, Doc: doc + " Names or regular expressions.", Check: func(value string) error {
		_, err := compile(connect.Config{name: value}, name)
		return err
	}}
}

// compile returns what matches the whole of a name that a list of patterns has.
func compile(cfg connect.Config, name string) (*regexp.Regexp, error) {
	return regexp.Compile("^(?:" + strings.Join(cfg.List(name), "|") + ")$")
}

// clientKey captures the rest of a key by which MirrorMaker tunes one of its clients.
var clientKey = regexp.MustCompile(`^(?:source\.|target\.)?(?:consumer|producer|admin)\.(.+)`)

func validate(_ context.Context, env connect.Env, cfg connect.Config) error {
	var faults []error
	if cfg[sourcePrefix+"alias"] == cfg[targetPrefix+"alias"] {
		faults = append(faults, vet.Fault(targetPrefix+"alias", "must differ from the source's alias"))
	}
	separator := cfg["replication.policy.separator"]
	if separator == "" {
		faults = append(faults, vet.Fault("replication.policy.separator", "must not be empty"))
	}
	for _, name := range []string{sourcePrefix + "alias", targetPrefix + "alias"} {
		if separator != "" && cfg["replication.policy.class"] != identityPolicy && strings.Contains(cfg[name], separator) {
			faults = append(faults, vet.Fault(name, "must not hold the separator %q, or cycles would go unnoticed", separator))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(cfg)) {
		if err := checkKey(env, cfg, name); err != nil {
			faults = append(faults, &connect.SettingError{Name: name, Err: err})
		}
	}
	return errors.Join(faults...)
}

// checkKey vets the keys that go by a prefix, and so are not declared.
func checkKey(env connect.Env, cfg connect.Config, name string) error {
	value := strings.TrimSpace(cfg[name])
	if value == "" {
		return nil
	}
	for _, prefix := range []string{sourcePrefix, targetPrefix} {
		key, found := strings.CutPrefix(name, prefix)
		switch {
		case !found || key == "alias":
			continue
		case prefix == targetPrefix && cfg[prefix+config.BootstrapServersKey] == "":
			return errors.New("needs " + prefix + config.BootstrapServersKey)
		case strings.HasSuffix(key, ".url") && strings.HasPrefix(strings.ToLower(value), "file:"):
			return errors.New("must not name a file, which would be sent from the worker to the cluster")
		}
		return config.CheckClientProperty(key, value)
	}
	match := clientKey.FindStringSubmatch(name)
	switch {
	case match == nil || name == "admin.timeout.ms" || strings.HasPrefix(match[1], "override."):
	case config.IsClientKey(match[1]):
		return fmt.Errorf("is not supported: set %s under %s or %s", match[1], sourcePrefix, targetPrefix)
	case match[1] == "isolation.level" && value != "read_committed":
		return errors.New("only read_committed is supported")
	case match[1] == "auto.offset.reset" && value != "earliest":
		return errors.New("only earliest is supported: to start elsewhere, set the connector's offsets")
	case match[1] != "isolation.level" && match[1] != "auto.offset.reset":
		env.Logger.Warn("the mirror ignores this tuning of its clients", "setting", name)
	}
	return nil
}
