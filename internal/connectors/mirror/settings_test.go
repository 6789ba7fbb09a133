package mirror

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/connect"
)

func withDefaults(c connect.SourceConnector, layers ...connect.Config) connect.Config {
	cfg := connect.Config{sourcePrefix + "alias": "a", targetPrefix + "alias": "b"}
	for _, s := range c.Settings {
		if cfg[s.Name] == "" {
			cfg[s.Name] = s.Default
		}
	}
	for _, layer := range layers {
		maps.Copy(cfg, layer)
	}
	return cfg
}

func TestNamesOfCopies(t *testing.T) {
	for class, copies := range map[string]map[string]string{
		defaultPolicy: {
			"t": "a.t", "c.t": "a.c.t", "b.t": "", "c.b.t": "", "tt": "", "c.heartbeats": "a.c.heartbeats", "b.heartbeats": "",
			"__t": "", "c.checkpoints.internal": "", "mm2-offset-syncs.c.internal": "",
		},
		identityPolicy: {"t": "t", "b.t": "b.t", "heartbeats": "a.heartbeats", "b.heartbeats": ""},
	} {
		p, err := newPolicy(withDefaults(sourceConnector(), connect.Config{"replication.policy.class": class, "topics.exclude": "t., .*heartbeats"}))
		must(t, err)
		for topic, want := range copies {
			if p.mirrors(topic) != (want != "") || want != "" && p.remote(topic) != want {
				t.Errorf("%s: %s is mirrored %v, as %s", class, topic, p.mirrors(topic), p.remote(topic))
			}
		}
	}
}

func TestFaultsNameTheirSetting(t *testing.T) {
	for name, value := range map[string]string{
		"target.cluster.alias": "a", "source.cluster.alias": "a.b", "source.cluster.security.protocol": "TLS",
		"target.cluster.security.protocol": "SSL", "source.consumer.sasl.jaas.config": "hunter2", "consumer.auto.offset.reset": "latest",
		"source.cluster.sasl.oauthbearer.token.endpoint.url": "file:///token",
	} {
		err := validate(t.Context(), connect.Env{}, withDefaults(sourceConnector(), connect.Config{name: value}))
		if e, ok := errors.AsType[*connect.SettingError](err); !ok || e.Name != name || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", name, err)
		}
	}
}
