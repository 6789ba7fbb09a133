// Package settings reads a worker's properties, which have Kafka's keys and defaults.
//
// It also decides what a connector's config may reach through the worker: which
// secrets its placeholders resolve to, and which settings of its clients it overrides.
// A Worker does not change after Parse, and no error of this package holds a secret.
package settings

import (
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/klamm-io/klamm/connect"
)

// Topic is one of the worker's own.
type Topic struct {
	Name string
	// Partitions and Replicas are -1 for the broker's default. Replicas is 0 if it is not set.
	Partitions int32
	Replicas   int16
	// Configs are further settings to create it with.
	Configs map[string]string
}

// Worker is a worker's settings.
type Worker struct {
	// Raw has every property, with secrets resolved and defaults filled in.
	Raw connect.Config
	// GroupID is set if the worker is distributed.
	GroupID                               string
	OffsetFile                            string
	ConfigTopic, OffsetTopic, StatusTopic Topic
	ExactlyOnce                           bool

	OffsetFlushInterval, OffsetFlushTimeout, ShutdownTimeout            time.Duration
	SessionTimeout, HeartbeatInterval, RebalanceTimeout, RebalanceDelay time.Duration

	// Listeners have the scheme http or https, and a port. An empty host means every interface.
	Listeners  []*url.URL
	Advertised Advertised

	TopicTracking, TopicTrackingReset, TopicCreation bool

	// Secrets are those among the worker's own properties.
	Secrets Secrets

	providers providers
	policy    string
}

// Advertised is how other workers reach this one. What is zero comes from a listener.
type Advertised struct {
	Scheme, Host string
	Port         int
}

// Parse reads properties. Its error has a line for each fault, and the notices name the keys that have no effect.
func Parse(properties map[string]string) (w *Worker, notices []string, err error) {
	all, faults := parseProviders(properties)
	if len(faults) > 0 {
		return nil, nil, join(faults)
	}
	resolved, secrets, faults := all.resolve(properties, true)
	if len(faults) > 0 {
		return nil, nil, join(faults)
	}
	cfg, faults := Check(workerKeys, resolved, func(name string) bool { return resolved[name] != properties[name] })
	notices, unknown := review(cfg)
	w = newWorker(cfg)
	w.providers, w.Secrets = all, secrets
	faults = slices.Concat(faults, unknown, w.parseListeners(), w.parsePolicy(), w.checkMode())
	notices = append(notices, w.noteIdle(properties)...)
	err = join(faults)
	for role := Internal; role <= Admin && err == nil; role++ {
		_, err = w.ClientOptions(role, nil)
	}
	if err != nil {
		if text := secrets.Scrub(err.Error()); text != err.Error() {
			err = errors.New(text)
		}
		return nil, notices, err
	}
	return w, notices, nil
}

func newWorker(cfg connect.Config) *Worker {
	w := &Worker{
		Raw: cfg, GroupID: cfg["group.id"], OffsetFile: cfg["offset.storage.file.filename"],
		ConfigTopic: newTopic(cfg.Under("config.storage.")), OffsetTopic: newTopic(cfg.Under("offset.storage.")), StatusTopic: newTopic(cfg.Under("status.storage.")),
		ExactlyOnce:         cfg["exactly.once.source.support"] == "enabled",
		OffsetFlushInterval: cfg.Millis("offset.flush.interval.ms"), OffsetFlushTimeout: cfg.Millis("offset.flush.timeout.ms"),
		ShutdownTimeout: cfg.Millis("task.shutdown.graceful.timeout.ms"),
		SessionTimeout:  cfg.Millis("session.timeout.ms"), HeartbeatInterval: cfg.Millis("heartbeat.interval.ms"),
		RebalanceTimeout: cfg.Millis("rebalance.timeout.ms"), RebalanceDelay: cfg.Millis("scheduled.rebalance.max.delay.ms"),
		Advertised:    Advertised{cfg["rest.advertised.listener"], cfg["rest.advertised.host.name"], max(int(cfg.Int("rest.advertised.port")), 0)},
		TopicTracking: cfg.Bool("topic.tracking.enable"), TopicTrackingReset: cfg.Bool("topic.tracking.allow.reset"), TopicCreation: cfg.Bool("topic.creation.enable"),
	}
	// Only one partition keeps configs in order.
	w.ConfigTopic.Partitions = 1
	w.HeartbeatInterval = min(w.HeartbeatInterval, w.SessionTimeout/3)
	return w
}

func newTopic(cfg connect.Config) Topic {
	t := Topic{Name: cfg["topic"], Partitions: int32(cfg.Int("partitions")), Replicas: int16(cfg.Int("replication.factor")), Configs: cfg} //nolint:gosec // Their keys check the range.
	for _, name := range []string{"topic", "partitions", "replication.factor", "file.filename", "cleanup.policy"} {
		delete(cfg, name)
	}
	return t
}

func (w *Worker) parseListeners() []*connect.SettingError {
	for _, text := range w.Raw.List("listeners") {
		u, err := url.Parse(text)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Port() == "" || u.User != nil || strings.Trim(u.Path, "/") != "" {
			return []*connect.SettingError{Fault("listeners", "each must be http://HOST:PORT or https://HOST:PORT")}
		}
		w.Listeners = append(w.Listeners, &url.URL{Scheme: u.Scheme, Host: u.Host})
	}
	if len(w.Listeners) == 0 {
		return []*connect.SettingError{Fault("listeners", "needs at least one, such as http://127.0.0.1:8083")}
	}
	return nil
}

func (w *Worker) checkMode() (faults []*connect.SettingError) {
	if w.GroupID == "" {
		if w.OffsetFile == "" {
			faults = append(faults, Fault("offset.storage.file.filename", "a standalone worker needs it; a distributed one needs group.id"))
		}
		if w.ExactlyOnce {
			faults = append(faults, Fault("exactly.once.source.support", "needs a distributed worker; set group.id"))
		}
		return faults
	}
	seen := map[string]string{}
	for _, key := range []string{"config.storage.topic", "offset.storage.topic", "status.storage.topic"} {
		if name := w.Raw[key]; name == "" {
			faults = append(faults, Fault(key, "a worker with a group.id needs it"))
		} else if seen[name] != "" {
			faults = append(faults, Fault(key, "must differ from %s", seen[name]))
		}
		seen[w.Raw[key]] = key
	}
	return faults
}
