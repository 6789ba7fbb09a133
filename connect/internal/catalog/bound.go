package catalog

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/settings"
)

// minSecretBytes is the length from which a part of a task's setting is taken for a secret, and not for chance.
const minSecretBytes = 8

// Bound is a sound config of a connector or a task, with its plugin.
type Bound struct {
	Name, Class string
	// Config has secrets resolved and defaults filled in.
	Config connect.Config
	// One of Source and Sink is nil.
	Source   *connect.SourceConnector
	Sink     *connect.SinkConnector
	MaxTasks int
	// A sink has Topics or TopicsRegex, which must match a whole name.
	Topics        []string
	TopicsRegex   string
	Errors        ErrorSettings
	TopicCreation TopicCreation

	catalog *Catalog
	raw     map[string]string
	secrets settings.Secrets
}

// ErrorSettings are the errors.* keys.
type ErrorSettings struct {
	// RetryTimeout is negative for no end.
	RetryTimeout, RetryMaxDelay time.Duration
	TolerateAll                 bool
	Log, LogMessages            bool
	DeadLetterTopic             string
	DeadLetterReplicas          int16
	DeadLetterHeaders           bool
}

// Bind resolves and checks a raw config, without calling on the connector's system.
func (c *Catalog) Bind(raw map[string]string) (*Bound, error) {
	r, err := c.read(raw)
	if err != nil {
		return nil, err
	}
	if len(r.faults) > 0 {
		return nil, r.validation().Err()
	}
	return r.bound(), nil
}

func (r *reading) bound() *Bound {
	cfg := r.cfg
	b := &Bound{
		Name: cfg["name"], Class: r.plugin.Class, Config: cfg, Source: r.plugin.source, Sink: r.plugin.sink,
		MaxTasks: int(cfg.Int("tasks.max")), TopicCreation: r.creation,
		Errors: ErrorSettings{
			RetryTimeout: cfg.Millis("errors.retry.timeout"), RetryMaxDelay: cfg.Millis("errors.retry.delay.max.ms"),
			TolerateAll: cfg["errors.tolerance"] == "all", Log: cfg.Bool("errors.log.enable"), LogMessages: cfg.Bool("errors.log.include.messages"),
		},
		catalog: r.catalog, raw: maps.Clone(r.raw), secrets: r.secrets,
	}
	if b.Sink != nil {
		b.Topics, b.TopicsRegex = cfg.List("topics"), cfg["topics.regex"]
		b.Errors.DeadLetterTopic, b.Errors.DeadLetterHeaders = cfg[deadLetterKey], cfg.Bool("errors.deadletterqueue.context.headers.enable")
		b.Errors.DeadLetterReplicas = int16(cfg.Int("errors.deadletterqueue.topic.replication.factor")) //nolint:gosec // Its setting checks the range.
	}
	return b
}

func (b *Bound) connector() *connect.Connector {
	if b.Sink != nil {
		return &b.Sink.Connector
	}
	return &b.Source.Connector
}

// Scrub hides the config's passwords and resolved secrets in a text.
func (b *Bound) Scrub(text string) string { return b.secrets.Scrub(text) }

// Env returns what the worker offers a task.
func (b *Bound) Env(task int) connect.Env {
	return connect.Env{Connector: b.Name, Task: task, Worker: maps.Clone(b.catalog.worker.Raw), Logger: b.catalog.logger.With("connector", b.Name, "task", task)}
}

// Refresh returns how often Split is due again, or 0 for never.
func (b *Bound) Refresh() (every time.Duration) {
	if refresh := b.connector().Refresh; refresh != nil {
		if err := guard(b.Class, func() error { every = refresh(b.Config); return nil }); err != nil {
			b.Env(0).Logger.Error("the connector's tasks will not be refreshed", "error", b.Scrub(err.Error()))
		}
	}
	return max(every, 0)
}

// scrubbedError keeps its cause for errors.As, since that may be a *connect.RetryError.
type scrubbedError struct {
	text  string
	cause error
}

func (e scrubbedError) Error() string { return e.text }
func (e scrubbedError) Unwrap() error { return e.cause }

// Split returns the raw configs of the connector's tasks.
func (b *Bound) Split(ctx context.Context) (rawTaskConfigs []map[string]string, err error) {
	if keys := settings.Unheeded(b.Config); len(keys) > 0 {
		b.Env(0).Logger.Warn("these settings tune only Kafka's Java clients, and have no effect", "keys", keys)
	}
	extras := make([]connect.Config, 1)
	if split := b.connector().Split; split != nil {
		err = guard(b.Class, func() (err error) {
			extras, err = split(ctx, b.Env(0), maps.Clone(b.Config), b.MaxTasks)
			return err
		})
	} else if b.Sink != nil {
		extras = make([]connect.Config, b.MaxTasks)
	}
	if err != nil {
		return nil, scrubbedError{b.Scrub(err.Error()), err}
	}
	if len(extras) > b.MaxTasks {
		return nil, fmt.Errorf("%s made %d tasks, but tasks.max is %d", b.Class, len(extras), b.MaxTasks)
	}
	for _, extra := range extras {
		raw := maps.Clone(b.raw)
		for name, value := range extra {
			if old, set := b.Config[name]; !set || old != value {
				raw[name] = b.unresolve(value)
			}
		}
		rawTaskConfigs = append(rawTaskConfigs, raw)
	}
	return rawTaskConfigs, nil
}

// unresolve puts the placeholder back where a connector has copied a secret into a task's setting.
func (b *Bound) unresolve(value string) string {
	var longest string
	for secret, placeholder := range b.secrets {
		longer := len(secret) > len(longest) || len(secret) == len(longest) && secret > longest
		if placeholder != "" && len(secret) >= minSecretBytes && longer && strings.Contains(value, secret) {
			longest = secret
		}
	}
	if longest == "" {
		return value
	}
	parts := strings.Split(value, longest)
	for i := range parts {
		parts[i] = b.unresolve(parts[i])
	}
	return strings.Join(parts, b.secrets[longest])
}
