package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/quorum"
)

func TestMetadataIsReadLiveAndOffline(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1)
	server := f.start(1, bothRoles)
	ready(server)
	f.shell(1).run("topic", "create", "orders", "audit", "-p", "2", "-c", "retention.ms=3600000").ok()
	client, err := kgo.NewClient(kgo.SeedBrokers(f.shell(1).brokers))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	secret := []kadm.AlterConfig{{Name: "some.plugin.token", Value: new("hunter2")}}
	if responses, err := kadm.NewClient(client).AlterBrokerConfigs(t.Context(), secret, 1); err != nil || responses[0].Err != nil {
		t.Fatal(responses, err)
	}

	check := func(source ...string) {
		run := func(args ...string) exit {
			return execute(t, nil, append(append([]string{"metadata"}, args...), source...)...)
		}
		run("ls", "/topics").prints("audit/\norders/\n")
		run("ls", "topics/o*/partitions", "--json").shows(`[ "0", "1" ]`)
		run("cat", "/topics/orders/configs").prints("retention.ms  3600000\n")
		run("cat", "/topics/orders/partitions/1").shows("replicas [1] isr [1] leader 1")
		run("cat", "/configs/1", "--json").shows(`"/configs/1": { "some.plugin.token": null }`)
		run("dump").shows("snapshot: cluster id=", "committed: partition topic=orders", "some.plugin.token=(hidden)")
		for _, args := range [][]string{{"dump"}, {"dump", "--json"}, {"cat", "/"}, {"cat", "/", "--json"}} {
			if text := run(args...).ok(); strings.Contains(text, "hunter2") || !strings.Contains(text, "some.plugin.token") {
				t.Errorf("%q printed\n%s", args, text)
			}
		}
		run("ls", "/topics", "--until", "2").prints("")
		run("ls", "--until", "9999").fails(exitFailure, "outside this log")
		run("cat", "/topics/nope/id").fails(exitFailure, `/topics has no "nope"`)
		run("ls", "/cluster/x").fails(exitFailure, "/cluster is a file")
	}
	check("--controller", f.controller(1))
	execute(t, nil, "metadata", "ls", "--controller", f.shell(1).brokers).fails(exitFailure, "takes a controller's listener")
	check("--data-dir", f.dataDir(1))
	server.stop().ok()
	check("--file", filepath.Join(f.dataDir(1), metadata.LogName, "raft.wal.copy"))

	script := func(text string) exit {
		return execute(t, strings.NewReader(text), "metadata", "shell", "--data-dir", f.dataDir(1))
	}
	script("cd topics/orders\r\n\npwd\nfind partitions\ncat ../audit/configs\nexit\nls\n").
		prints("/topics/orders\n/topics/orders/partitions\n/topics/orders/partitions/0\n/topics/orders/partitions/1\nretention.ms  3600000\n")
	script("pwd\ncd cluster\n").fails(exitFailure, "line 2", "is a file")
	script("rm cluster\n").fails(exitFailure, `unknown command "rm"`)

	other := filepath.Join(f.dir, "notes.txt")
	if err := os.WriteFile(other, []byte("no log at all, though long enough to have a header"), 0o600); err != nil {
		t.Fatal(err)
	}
	execute(t, nil, "metadata", "dump", "--file", other).fails(exitFailure, other)
	execute(t, nil, "metadata", "dump", "--data-dir", f.dir).fails(exitFailure, "holds no metadata log")
}

func TestDumpTellsWhatTookEffectAndKeepsTextAsText(t *testing.T) {
	batch := func(basedOn uint64, records ...*metadata.Record) []byte {
		data, err := (&metadata.Image{Version: basedOn}).EncodeBatch(records)
		if err != nil {
			t.Fatal(err)
		}
		return data
	}
	log := quorum.Log{Commit: 3, Entries: []quorum.Entry{
		{Index: 1, Term: 1},
		{Index: 2, Term: 1, Data: batch(0, metadata.ClusterRecord("a=b\x1b[2J\nindex 9"))},
		{Index: 3, Term: 1, Data: batch(0, metadata.ProducerIDsRecord(7))},
		{Index: 4, Term: 2, Data: batch(2, metadata.TopicConfigsRecord(metadata.ID{}, map[string]string{"cleanup.policy": "\xff", "retention.ms": "007"}))},
	}}
	dump := func(asJSON bool) string {
		var out bytes.Buffer
		if err := (&metadataDump{out: &out, json: asJSON}).run(t.Context(), log); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	want := `index 1 term 1 committed: new_term
index 2 term 1 committed: cluster id="a=b\x1b[2J\nindex 9"
index 3 term 1 skipped: producer_ids next=7
index 4 term 2 uncommitted: configs topic="" topic_id=AAAAAAAAAAAAAAAAAAAAAA entries={cleanup.policy="\xff" retention.ms=007}
`
	if got := dump(false); got != want {
		t.Errorf("the dump is\n%s", got)
	}
	lines := strings.Split(strings.TrimSpace(dump(true)), "\n")
	if len(lines) != 4 || !json.Valid([]byte(lines[1])) || !strings.Contains(lines[3], `{"cleanup.policy":{"base64":"/w=="},"retention.ms":"007"}`) {
		t.Errorf("as JSON, the dump is %q", lines)
	}
}

func TestTabCompletesPaths(t *testing.T) {
	b := &browser{root: metadataTree(metadata.Empty(), quorum.Log{}), dir: "/"}
	for typed, want := range map[string]string{"cd br": "cd brokers/", "ls /to": "ls /topic", "cat cl": "cat cluster", "ls x": "ls x", "l": "l", "ls [": "ls ["} {
		if got, cursor, _ := b.complete(typed, len(typed), '\t'); got != want || cursor != len(want) {
			t.Errorf("%q became %q, want %q", typed, got, want)
		}
	}
}
