package mirror

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/login"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/connectors/vet"
)

const (
	dialTimeout = 10 * time.Second
	// metadataAge is how stale the clients' view of topics may be when it is asked for.
	metadataAge = 100 * time.Millisecond
	// fetchBytes bounds what a consumer holds from each broker.
	fetchBytes = 4 << 20
)

// cluster is a connection to one of the two sides.
type cluster struct {
	*kadm.Client
	client  *kgo.Client
	side    string
	login   *login.Login
	brokers []string
	options []kgo.Opt
}

func dial(env connect.Env, side string, properties connect.Config) (*cluster, error) {
	// A password that is declared but not given must not count as an empty one.
	maps.DeleteFunc(properties, func(name, value string) bool { return value == "" && config.IsClientSecret(name) })
	settings, err := config.ParseClient(properties)
	if err != nil {
		return nil, fmt.Errorf("the %s cluster: %w", side, err)
	}
	c := &cluster{side: side, brokers: properties.List(config.BootstrapServersKey)}
	if len(c.brokers) == 0 {
		return nil, vet.Fault(side+".cluster."+config.BootstrapServersKey, "names no broker")
	}
	c.login, err = login.New(settings, auth.Env{
		ReadFile: os.ReadFile,
		Random:   rand.Reader, Logger: env.Logger,
		Dial: func(ctx context.Context, address string) (net.Conn, error) {
			return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
		},
	})
	if err != nil {
		return nil, fmt.Errorf("the %s cluster: %w", side, err)
	}
	id := properties["client.id"]
	if id == "" {
		id = "mirror-" + env.Connector
	}
	c.options = append(c.login.Options(), kgo.SeedBrokers(c.brokers...), kgo.ClientID(id), kgo.MetadataMinAge(metadataAge))
	if c.client, err = c.newClient(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MaxBufferedRecords(maxPendingSyncs+maxPartitions)); err != nil {
		return nil, err
	}
	c.Client = kadm.NewClient(c.client)
	return c, nil
}

func (c *cluster) newClient(options ...kgo.Opt) (*kgo.Client, error) {
	client, err := kgo.NewClient(slices.Concat(c.options, options)...)
	if err != nil {
		return nil, fmt.Errorf("the %s cluster: %w", c.side, err)
	}
	return client, nil
}

// failed words an error, and marks it as passing unless the cluster has refused for good.
func (c *cluster) failed(doing string, err error) error {
	err = fmt.Errorf("%s on the %s cluster: %w", doing, c.side, err)
	if refusal, ok := errors.AsType[*kerr.Error](err); ok && !refusal.Retriable {
		return err
	}
	return connect.Retry(err)
}

// id makes the first exchange, and so explains settings that do not suit the listener.
func (c *cluster) id(ctx context.Context) (string, error) {
	metadata, err := c.BrokerMetadata(ctx)
	if err == nil {
		return metadata.Cluster, nil
	}
	if mismatch := c.login.Diagnose(ctx, c.brokers[0], err); mismatch != nil {
		err = mismatch
	}
	return "", c.failed("connecting", err)
}

// producerProperties says how the worker's producer connects for this connector.
func producerProperties(env connect.Env, cfg connect.Config) connect.Config {
	properties := connect.Config{config.BootstrapServersKey: "localhost:9092"}
	for _, layer := range []connect.Config{env.Worker, env.Worker.Under("producer."), cfg.Under("producer.override.")} {
		for name, value := range layer {
			if config.IsClientKey(name) {
				properties[name] = value
			}
		}
	}
	return properties
}

// dialTarget connects to the cluster that the worker writes to, and returns its id.
func dialTarget(ctx context.Context, env connect.Env, cfg connect.Config) (*cluster, string, error) {
	written, err := dial(env, "target", producerProperties(env, cfg))
	if err != nil {
		return nil, "", err
	}
	writtenID, err := written.id(ctx)
	if err == nil && cfg[targetPrefix+config.BootstrapServersKey] == "" {
		return written, writtenID, nil
	}
	written.Close()
	if err != nil {
		return nil, "", err
	}
	target, err := dial(env, "target", cfg.Under(targetPrefix))
	if err != nil {
		return nil, "", err
	}
	id, err := target.id(ctx)
	if err == nil && id != writtenID {
		err = vet.Fault(targetPrefix+config.BootstrapServersKey, "is cluster %s, but the worker writes to %s: run the connector on a worker of the target, or set producer.override.bootstrap.servers", id, writtenID)
	}
	if err != nil {
		target.Close()
		return nil, "", err
	}
	return target, id, nil
}

// link is what a task that works on both clusters has.
type link struct {
	policy         policy
	source, target *cluster
	timeout        time.Duration
	// syncs is the side that keeps syncsTopic.
	syncs      *cluster
	syncsTopic string
}

func newLink(ctx context.Context, env connect.Env, cfg connect.Config) (l *link, err error) {
	l = &link{timeout: cfg.Millis("admin.timeout.ms")}
	if l.policy, err = newPolicy(cfg); err != nil {
		return nil, err
	}
	if l.source, err = dial(env, "source", cfg.Under(sourcePrefix)); err != nil {
		return nil, err
	}
	var targetID string
	if l.target, targetID, err = dialTarget(ctx, env, cfg); err != nil {
		l.source.Close()
		return nil, err
	}
	sourceID, err := l.source.id(ctx)
	if err == nil && sourceID == targetID {
		err = vet.Fault(sourcePrefix+config.BootstrapServersKey, "is the target cluster itself, so copies would be copied again without end")
	}
	if err != nil {
		l.close()
		return nil, err
	}
	l.syncs, l.syncsTopic = l.source, l.policy.own("mm2-offset-syncs", l.policy.target)
	if cfg["offset-syncs.topic.location"] == "target" {
		l.syncs, l.syncsTopic = l.target, l.policy.own("mm2-offset-syncs", l.policy.source)
	}
	return l, nil
}

func (l *link) close() {
	l.source.Close()
	l.target.Close()
}
