package catalog

import (
	"errors"
	"math"
	"slices"
	"strings"
	"unicode"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/settings"
)

const (
	classKey      = "connector.class"
	deadLetterKey = "errors.deadletterqueue.topic.name"
	maxNameBytes  = 200
	maxTasks      = 1000
)

var connectorSettings = []connect.Setting{
	{Name: "name", Required: true, Check: checkName, Doc: "The connector's name, unique among the workers."},
	{Name: classKey, Required: true, Doc: "The connector's class, long or short."},
	{Name: "tasks.max", Kind: connect.KindInt, Default: "1", Check: checkTasks, Doc: "The most tasks to split the work among."},
	{Name: "key.converter", Doc: "The format of keys. The default is the worker's."},
	{Name: "value.converter", Doc: "The format of values. The default is the worker's."},
	{Name: "header.converter", Doc: "The format of headers. The default is the worker's."},
	{Name: "transforms", Kind: connect.KindList, Doc: "The aliases of transforms, in their order."},
	{Name: "predicates", Kind: connect.KindList, Doc: "The aliases of predicates that transforms use."},
	{Name: "errors.retry.timeout", Kind: connect.KindLong, Default: "0", Check: settings.AtLeast(-1), Doc: "For how many milliseconds a failed step is tried again; -1 for ever."},
	{Name: "errors.retry.delay.max.ms", Kind: connect.KindLong, Default: "60000", Check: settings.AtLeast(0), Doc: "The longest pause between tries."},
	{Name: "errors.tolerance", Default: "none", Choices: []string{"none", "all"}, Doc: "Whether a record that cannot be handled fails the task (none) or is passed over (all)."},
	{Name: "errors.log.enable", Kind: connect.KindBool, Default: "false", Doc: "Whether each such record is logged."},
	{Name: "errors.log.include.messages", Kind: connect.KindBool, Default: "false", Doc: "Whether that line describes the record."},
}

var sourceSettings = []connect.Setting{
	{Name: "exactly.once.support", Default: "requested", Choices: []string{"requested", "required"}, Doc: "With required, the connector is refused unless it runs exactly-once."},
	{Name: "transaction.boundary", Default: "poll", Choices: []string{"poll", "interval"}, Doc: "Under exactly-once, whether each poll is a transaction, or the polls of an interval."},
	{Name: "transaction.boundary.interval.ms", Kind: connect.KindLong, Check: settings.AtLeast(0), Doc: "That interval. The default is the worker's offset.flush.interval.ms."},
	{Name: "offsets.storage.topic", Check: settings.CheckTopic, Doc: "A topic for this connector's offsets, in place of the worker's store."},
	{Name: "topic.creation.groups", Kind: connect.KindList, Doc: "The aliases of rules for creating topics, before the rule called default."},
}

var sinkSettings = []connect.Setting{
	{Name: "topics", Kind: connect.KindList, Check: checkTopics, Doc: "The topics to read."},
	{Name: "topics.regex", Check: checkPattern, Doc: "A pattern of the topics to read, in place of topics."},
	{Name: deadLetterKey, Check: settings.CheckTopic, Doc: "The topic for records that cannot be handled."},
	{Name: "errors.deadletterqueue.topic.replication.factor", Kind: connect.KindInt, Check: settings.CheckCount(math.MaxInt16), Doc: "Its replicas, if it must be created. Unset, 3 or the number of brokers if that is less."},
	{Name: "errors.deadletterqueue.context.headers.enable", Kind: connect.KindBool, Default: "false", Doc: "Whether a dead letter has headers that tell its origin and the error."},
}

// commonSettings returns those that the worker reads and the plugin does not declare itself.
func commonSettings(p *plugin) (all []connect.Setting) {
	switch p.kind {
	case Source:
		all = slices.Concat(connectorSettings, sourceSettings)
	case Sink:
		all = slices.Concat(connectorSettings, sinkSettings)
	}
	return slices.DeleteFunc(all, func(s connect.Setting) bool {
		return slices.ContainsFunc(p.Settings, func(own connect.Setting) bool { return own.Name == s.Name })
	})
}

func checkName(name string) error {
	if len(name) > maxNameBytes || strings.ContainsFunc(name, unicode.IsControl) {
		return errors.New("must have at most 200 bytes, and no control characters")
	}
	return nil
}

func checkTasks(value string) error {
	if n := (connect.Config{"": value}).Int(""); n < 1 || n > maxTasks {
		return errors.New("must be from 1 to 1000")
	}
	return nil
}

func checkTopics(value string) error {
	for _, topic := range (connect.Config{"": value}).List("") {
		if err := settings.CheckTopic(topic); err != nil {
			return err
		}
	}
	return nil
}

func checkPattern(value string) error {
	_, err := settings.WholeMatch(value)
	return err
}

func (r *reading) checkSink() {
	cfg := r.cfg
	topics, pattern, dead := cfg.List("topics"), cfg["topics.regex"], cfg[deadLetterKey]
	for _, key := range []string{"topics", "topics.regex"} {
		if len(topics) > 0 && pattern != "" {
			r.fault(key, errors.New("set topics or topics.regex, but not both"))
		} else if len(topics) == 0 && pattern == "" {
			r.fault(key, errors.New("a sink needs topics or topics.regex"))
		}
	}
	circle := errors.New("includes the dead-letter topic, whose records would go round for ever")
	if slices.Contains(topics, dead) {
		r.fault("topics", circle)
	}
	if re, err := settings.WholeMatch(pattern); err == nil && dead != "" && re.MatchString(dead) {
		r.fault("topics.regex", circle)
	}
}

func (r *reading) checkSource() {
	w := r.catalog.worker
	if topic := r.cfg["offsets.storage.topic"]; topic != "" && (topic == w.ConfigTopic.Name || topic == w.StatusTopic.Name) {
		r.fault("offsets.storage.topic", errors.New("cannot be the worker's topic of configs or of statuses"))
	}
	if r.cfg["exactly.once.support"] != "required" || len(r.faults) > 0 {
		return
	}
	r.fault("exactly.once.support", guard(r.plugin.Class, func() error {
		if !w.ExactlyOnce {
			return errors.New("the worker does not have exactly.once.source.support=enabled")
		}
		if can := r.plugin.source.ExactlyOnce; can == nil || !can(r.cfg) {
			return errors.New("the connector cannot run exactly-once with this config")
		}
		return nil
	}))
}
