package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// checkConfig runs "klamm config check" on a file with this text.
func checkConfig(t *testing.T, text string, flags ...string) (code int, stdout, stderr string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "node.properties")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	var out, errOut strings.Builder
	code = run(t.Context(), append([]string{"config", "check", path}, flags...), strings.NewReader(""), &out, &errOut)
	return code, out.String(), errOut.String()
}

func TestConfigCheckPrintsSettingsAndSources(t *testing.T) {
	code, out, stderr := checkConfig(t, "num.partitions=3\nnum.io.threads=2\nconfig.providers.vault.param.token=hunter2\n",
		"--override", "log.cleanup.policy=compact,delete")
	if code != exitOK {
		t.Fatalf("exit %d: %s", code, stderr)
	}
	for _, want := range []string{
		`num.partitions +.*node.properties:1 +3\n`,
		`num.io.threads +.*:2 +2 +\[ignored\]`,
		`param.token +.*:3 +\(hidden\)`,
		`log.cleanup.policy +--override +compact,delete`,
		`klamm.durability +default +auto`,
		`notice: ignoring .*num.io.threads`,
	} {
		if !regexp.MustCompile(want).MatchString(out) {
			t.Errorf("no match for %s in:\n%s", want, out)
		}
	}
	if strings.Contains(out, "hunter2") || strings.Contains(out, "num.network.threads") {
		t.Errorf("a secret or an idle default is shown:\n%s", out)
	}
}

func TestConfigCheckAllAsJSON(t *testing.T) {
	_, out, _ := checkConfig(t, "node.id=1", "--all", "--json")
	var report configReport
	if err := json.Unmarshal([]byte(out), &report); err != nil {
		t.Fatal(err)
	}
	found := slices.ContainsFunc(report.Settings, func(s settingReport) bool {
		return s.Key == "transaction.max.timeout.ms" && *s.Value == "900000" && s.Source == "default"
	})
	if !found || report.Notices == nil {
		t.Errorf("incomplete report:\n%s", out)
	}
}

func TestConfigCheckFails(t *testing.T) {
	code, out, stderr := checkConfig(t, "num.partitons=3\nnode.id=x\n")
	if code != exitFailure || out != "" || !strings.Contains(stderr, ":1: unknown key num.partitons") || !strings.Contains(stderr, ":2: node.id=x") {
		t.Errorf("exit %d, output %q, errors %q", code, out, stderr)
	}
	if code, _, stderr := checkConfig(t, "", "--override", "node.id"); code != exitUsage || !strings.Contains(stderr, "key=value") {
		t.Errorf("exit %d, errors %q", code, stderr)
	}
}
