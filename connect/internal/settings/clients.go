package settings

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/login"
	"github.com/klamm-io/klamm/internal/config"
)

const dialTimeout = 10 * time.Second

// Role is what a client is for.
type Role int

// The roles. Internal is for the worker's own topics and group.
const (
	Internal Role = iota
	Producer
	Consumer
	Admin
)

func (r Role) prefix() string { return [...]string{"", "producer.", "consumer.", "admin."}[r] }

// OverridePrefix is that of a connector's keys for this role.
func (r Role) OverridePrefix() string { return r.prefix() + "override." }

// ClientConfig returns a client's properties by their bare keys, for those that are no option of franz-go:
// group.id and max.poll.records. Its error joins *connect.SettingError.
func (w *Worker) ClientConfig(role Role, connector connect.Config) (connect.Config, error) {
	cfg := connect.Config{}
	for key, value := range w.Raw {
		if config.IsClientKey(key) || Admin.tunes(key) && (key != "client.id" || role == Internal) {
			cfg[key] = value
		}
	}
	var overrides connect.Config
	if role != Internal {
		maps.Copy(cfg, w.Raw.Under(role.prefix()))
		overrides = connector.Under(role.OverridePrefix())
	}
	if faults := w.checkOverrides(role, overrides); len(faults) > 0 {
		return nil, join(faults)
	}
	ownLogin := withhold(cfg, overrides)
	maps.Copy(cfg, overrides)
	cfg, faults := Check(role.settings(), cfg, func(string) bool { return false })
	for _, fault := range faults {
		if _, overridden := overrides[fault.Name]; overridden {
			fault.Name = role.OverridePrefix() + fault.Name
		} else {
			fault.Name = role.prefix() + fault.Name
		}
	}
	if ownLogin && strings.Contains(strings.ToUpper(cfg["security.protocol"]), "SASL") {
		mechanism := strings.ToUpper(strings.TrimSpace(cfg["sasl.mechanism"]))
		if mechanism == "" || mechanism == "GSSAPI" {
			faults = append(faults, Fault(role.OverridePrefix()+"sasl.mechanism", "a connector's own login cannot use GSSAPI, which reads the worker's files"))
		} else if cfg[jaasKey] == "" {
			faults = append(faults, Fault(role.OverridePrefix()+jaasKey, "a connector that overrides bootstrap.servers or a security key does not get the worker's credentials, so it needs its own"))
		}
	}
	return cfg, join(faults)
}

// ClientOptions returns the brokers, TLS, SASL and tuning of a client: from the worker's keys, its keys for
// the role, and a connector's overrides. Of the tuning it has only what is set, so it goes after a caller's defaults.
func (w *Worker) ClientOptions(role Role, connector connect.Config) ([]kgo.Opt, error) {
	cfg, err := w.ClientConfig(role, connector)
	if err != nil {
		return nil, err
	}
	var l *login.Login
	client, err := config.ParseClient(cfg)
	if err == nil {
		l, err = login.New(client, auth.Env{
			ReadFile: os.ReadFile, Random: rand.Reader, Logger: slog.Default(),
			Dial: func(ctx context.Context, address string) (net.Conn, error) {
				return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", address)
			},
		})
	}
	if err != nil {
		return nil, fmt.Errorf("the %sssl.* and %[1]ssasl.* settings: %w", role.prefix(), err)
	}
	brokers := cfg.List(bootstrapKey)
	for i, broker := range brokers {
		if _, address, found := strings.Cut(broker, "://"); found {
			brokers[i] = address
		}
	}
	if len(brokers) == 0 {
		return nil, Fault(role.prefix()+bootstrapKey, "needs at least one HOST:PORT")
	}
	options := append(l.Options(), kgo.SeedBrokers(brokers...), kgo.DisableClientMetrics())
	for _, t := range role.tuning() {
		if cfg[t.Name] != "" && t.options != nil {
			options = append(options, t.options(cfg)...)
		}
	}
	return options, nil
}
