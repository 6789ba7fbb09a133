package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/klammtest"
)

func TestConnectCommands(t *testing.T) {
	dir := t.TempDir()
	file := func(name, format string, args ...any) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	broker := klammtest.Start(t, klammtest.WithTopic("lines", 1)).Addrs()[0]
	source := file("source.json", `{"name": "in", "connector.class": "FileStreamSource", "topic": "lines", "file": %q}`, file("input", "one\ntwo\n"))
	server := startServer(t, "connect", "serve", file("worker", `bootstrap.servers=%s
listeners=http://127.0.0.1:0
offset.storage.file.filename=%[2]s/offsets
offset.flush.interval.ms=20
klamm.file.roots=%[2]s
klamm.rest.users.file=%s`, broker, dir, file("users", "ann=secret")), source)
	url := regexp.MustCompile(`http://\S+`).FindString(announced(server, "connectors  in"))
	t.Setenv("KLAMM_CONNECT_PASSWORD", "secret")
	connect := func(args ...string) exit {
		return execute(t, strings.NewReader(""), append([]string{"connect", "--url", url, "--user", "ann"}, args...)...)
	}
	await := func(pattern string, args ...string) {
		t.Helper()
		for deadline := time.Now().Add(20 * time.Second); !regexp.MustCompile(pattern).MatchString(connect(args...).ok()); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%q printed\n%s\nwhich lacks %s", args, connect(args...).stdout, pattern)
			}
		}
	}

	await(`in +source +RUNNING +1 running +FileStreamSource`, "list")
	await(`"position":8`, "offsets", "in")
	completes(t, []string{"status", "--url", url, "--user", "ann"}, "connect ", "in :4")
	completes(t, []string{"plugins", "--url", url, "--user", "ann"}, "connect org.apache.kafka.connect.file.FileStreamSo", "org.apache.kafka.connect.file.FileStreamSourceConnector :4")
	connect("list", "--user", "").fails(exitFailure, "--user")
	connect("status", "out").fails(exitFailure, "out")
	connect("create", source).fails(exitFailure, "already exists")
	connect("validate", source).prints("The settings are valid.\n")
	connect("validate", source, "-c", "batch.size=many").fails(exitFailure, "1 fault")
	connect("create", source, "-c", "name=a/b", "--state", "stopped").prints("Created connector a/b.\n")
	await(`connector +STOPPED`, "status", "a/b")
	connect("update", "a/b", "-c", "db.password=hunter2", "-c", "batch.size=5").prints("Updated connector a/b.\n")
	await(`db.password +\(hidden\)`, "config", "a/b")
	connect("update", "a/b", "--delete-config", "db.password").ok()
	if settings := decodeOutput[map[string]string](connect("config", "a/b", "--json")); settings["batch.size"] != "5" || settings["db.password"] != "" {
		t.Errorf("the settings are %v", settings)
	}
	connect("offsets", "a/b", "--alter", file("saved", "%s", connect("offsets", "in", "--json").ok())).ok()
	await(`"position":8`, "offsets", "a/b")
	connect("offsets", "a/b", "--reset").fails(exitFailure, "--yes")
	connect("offsets", "a/b", "--reset", "--yes").ok()
	connect("offsets", "a/b").prints("PARTITION  OFFSET\n")
	connect("restart", "in", "--task", "0").prints("Restarted task 0 of connector in.\n")
	connect("pause", "in").ok()
	await(`task 0 +PAUSED`, "status", "in")
	await(`sink +\S+FileStreamSink`, "plugins")
	await(`topic +string +\(required\)`, "plugins", "FileStreamSource")
	connect("delete", "nothing", "a/b").fails(exitFailure, "nothing")
	connect("status", "a/b").fails(exitFailure, "a/b")

	server.interrupt()
	server.wait().ok()
	connect("list").fails(exitFailure, "no worker listens")
}
