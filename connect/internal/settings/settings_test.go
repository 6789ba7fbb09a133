package settings

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/connect"
)

func parse(t *testing.T, extra map[string]string) *Worker {
	t.Helper()
	properties := map[string]string{"offset.storage.file.filename": "offsets"}
	maps.Copy(properties, extra)
	w, _, err := Parse(properties)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func TestKeysWithNoEffectGetANoticeUnlessTheyAreForSecurity(t *testing.T) {
	w, notices, err := Parse(map[string]string{"offset.storage.file.filename": "f", "plugin.path": "/opt"})
	if err != nil || len(notices) != 1 || w.Listeners[0].String() != "http://127.0.0.1:8083" {
		t.Fatal(notices, err)
	}
	for _, key := range []string{"admin.listeners", "producer.ssl.ca.location", "security.protocol", policyKey} {
		if _, _, err := Parse(map[string]string{"offset.storage.file.filename": "f", key: "x"}); err == nil || !strings.Contains(err.Error(), key) {
			t.Errorf("%s: %v", key, err)
		}
	}
}

func TestKeysThatOtherSettingsLeaveIdleGetANotice(t *testing.T) {
	standalone := map[string]string{"offset.storage.file.filename": "f"}
	distributed := map[string]string{"group.id": "g", "config.storage.topic": "c", "offset.storage.topic": "o", "status.storage.topic": "s"}
	for _, c := range []struct {
		base      map[string]string
		key, want string
	}{
		{standalone, "klamm.file.roots", ""},
		{standalone, "klamm.file.root", "no such setting"},
		{standalone, "rebalance.timeout.ms", "distributed"},
		{standalone, "status.storage.topic", "distributed"},
		{standalone, allowlistKey, "not Allowlist"},
		{standalone, "config.providers.env.class", "does not list"},
		{distributed, "rebalance.timeout.ms", ""},
		{distributed, "offset.storage.file.filename", "offset.storage.topic"},
		{distributed, "config.storage.partitions", "one partition"},
		{distributed, "offset.storage.cleanup.policy", "compacted"},
	} {
		properties := maps.Clone(c.base)
		properties[c.key] = "5"
		_, notices, err := Parse(properties)
		if got := strings.Join(notices, "\n"); err != nil || len(notices) != min(len(c.want), 1) || !strings.Contains(got, c.want) {
			t.Errorf("%s gave %q, %v; want a notice with %q", c.key, notices, err, c.want)
		}
	}
}

func TestPlaceholdersReachOnlyWhatIsAllowed(t *testing.T) {
	dir := t.TempDir()
	in, outside := filepath.Join(dir, "in"), filepath.Join(dir, "outside")
	if err := errors.Join(os.Mkdir(in, 0o700), os.WriteFile(in+"/db", []byte("p=hunter2"), 0o600),
		os.WriteFile(outside, []byte("p=private"), 0o600), os.Symlink("../outside", in+"/link")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KLAMM_TEST_SECRET", "private")
	w := parse(t, map[string]string{
		"config.providers": "file,env", "config.providers.file.class": fileProvider, "config.providers.env.class": envProvider,
		"config.providers.file.param.allowed.paths": in, "klamm.own": "${env:KLAMM_TEST_SECRET}",
	})
	cfg, secrets, faults := w.Resolve(map[string]string{"a": "${topic}-${file:" + in + "/db:p}"})
	if len(faults) > 0 || cfg["a"] != "${topic}-hunter2" || secrets.Scrub("x hunter2") != "x "+Hidden || w.Raw["klamm.own"] != "private" {
		t.Error(cfg, faults)
	}
	for _, text := range []string{"${file:" + in + "/link:p}", "${file:" + in + "/../outside:p}", "${env:KLAMM_TEST_SECRET}", "${directory:" + in + ":db}"} {
		if cfg, _, faults := w.Resolve(map[string]string{"a": text}); len(faults) != 1 || cfg["a"] != text {
			t.Errorf("%s gave %v", text, cfg)
		}
	}
}

func TestOverridesGetNeitherFilesNorCredentials(t *testing.T) {
	const login = `org.apache.kafka.common.security.plain.PlainLoginModule required username="u" password="worker";`
	w := parse(t, map[string]string{"security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN", jaasKey: login})
	for key, value := range map[string]string{
		bootstrapKey: "127.0.0.1:1", "security.protocol": "SASL_PLAINTEXT", "ssl.endpoint.identification.algorithm": "none",
		"ssl.truststore.location": filepath.Join(t.TempDir(), "ca"), "sasl.mechanism": "GSSAPI", "acks": "0", "interceptor.classes": "x",
	} {
		if cfg, err := w.ClientConfig(Producer, connect.Config{"producer.override." + key: value}); err == nil {
			t.Errorf("%s gave %v", key, cfg)
		}
	}
	tuned := connect.Config{"producer.override.linger.ms": "5"}
	if cfg, err := w.ClientConfig(Producer, tuned); err != nil || cfg[jaasKey] != login {
		t.Error(err)
	}
	if _, err := parse(t, map[string]string{policyKey: "None"}).ClientOptions(Producer, tuned); err == nil {
		t.Error("None allowed an override")
	}
}
