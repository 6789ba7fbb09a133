package cli

import (
	"os"
	"strings"
	"testing"
)

// This test is not parallel, since it sets the environment.
func TestProfilesAndPrecedence(t *testing.T) {
	t.Setenv(configDirVariable, t.TempDir())
	f := startFortress(t)
	klamm := func(line string, more ...string) exit {
		return execute(t, strings.NewReader(""), append(strings.Fields(line), more...)...)
	}
	f.enrol("root").run("profile set prod").ok()
	f.enrol("alice").run("profile set asks --command-property ssl.protocol=TLSv1.2").ok()
	klamm("profile set asks --no-password").ok()
	prod := decodeOutput[profileView](klamm("profile show prod --json"))
	if info, err := os.Stat(prod.Path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the profile is %v: %v", info, err)
	}
	for _, line := range []string{"profile show prod", "profile show prod --json", "profile list", "profile list --json"} {
		if text := klamm(line).shows("SASL_SSL", "root").ok(); strings.Contains(text, "secret") {
			t.Errorf("%s printed the password:\n%s", line, text)
		}
	}

	klamm("user list --profile prod").shows("alice").ok()
	klamm("user list --command-config", prod.Path).ok()
	klamm("user list --profile prod --user alice").fails(exitUsage, "Password of alice")
	klamm("user list --profile asks").fails(exitUsage, "Password of alice")
	klamm("user list --profile prod --tls=false -b", f.sasl.brokers).ok()
	klamm("user list --profile nope").fails(exitFailure, `"nope" does not exist`)

	klamm("profile use prod").ok()
	klamm("user list").shows("alice").ok()
	f.both.run("user", "list").fails(exitFailure, "it expects TLS")
	t.Setenv(profileVariable, "asks")
	t.Setenv("KLAMM_PASSWORD", awkwardPassword)
	klamm("user list").fails(exitFailure, "DESCRIBE on the cluster")
	t.Setenv("KLAMM_PASSWORD", "wrong")
	klamm("user list").fails(exitFailure, "with profile asks", "refused the SCRAM-SHA-512 login")
	klamm("user list --profile prod").ok()

	if err := os.Chmod(prod.Path, 0o644); err != nil {
		t.Fatal(err)
	}
	klamm("user list --profile prod").fails(exitFailure, "chmod 600")
	completes(t, nil, "profile use pr", "prod :4")
	completes(t, nil, "doctor --profile pr", "prod :4")
	klamm("profile delete prod").ok()
	if name, err := defaultProfile(); name != "" || err != nil {
		t.Errorf("the default profile is still %q: %v", name, err)
	}
}
