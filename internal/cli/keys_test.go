package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/sim/testnode"
)

func TestADirectoryIsEncryptedReadOfflineAndRewrapped(t *testing.T) {
	klamm := func(args ...string) exit { return execute(t, strings.NewReader(""), args...) }
	shows := func(e exit, want string) {
		t.Helper()
		if got := e.ok(); !strings.Contains(got, want) {
			t.Fatalf("got\n%s\nwant %q", got, want)
		}
	}
	root := t.TempDir()
	keys, plain, dir := filepath.Join(root, "keys"), filepath.Join(root, "plain"), filepath.Join(root, "encrypted")
	n := testnode.StartOnLoopback(t, "log.dirs="+plain)
	client := func() shell { return shell{t, n.Addresses()[0].Bound} }
	client().run("topic", "create", "orders").ok()
	client().pipe("a-secret\n", "produce", "orders").ok()

	klamm("keys", "add", keys, "--name", "first").ok()
	klamm("keys", "add", keys, "--name", "first").fails(1, "already has")
	klamm("keys", "add", keys, "--name", "a b").fails(2, "--name")
	klamm("keys", "encrypt", plain, dir, "--keys", keys).fails(1, "stop it first")
	n.Stop()
	klamm("keys", "needed", plain).fails(1, "not an encrypted data directory")
	klamm("keys", "encrypt", plain, dir, "--keys", keys, "--json").shows(`{ "data_dir": "` + dir + `" }`).ok()
	klamm("keys", "encrypt", plain, dir, "--keys", keys).fails(1, "not empty")

	for want, command := range map[string][]string{
		"a-secret":   {"log", "dump", "--records", filepath.Join(dir, "orders-0")},
		"orders":     {"metadata", "ls", "/topics", "--data-dir", dir},
		"only voter": {"quorum", "recover", dir, "--yes"},
	} {
		klamm(command...).fails(1, "is encrypted", "--keys")
		shows(klamm(append(command, "--keys", keys)...), want)
	}
	shows(klamm("log", "dump", "--records", filepath.Join(plain, "orders-0"), "--keys", keys), "a-secret")

	klamm("keys", "add", keys, "--name", "second", "--json").prints("{\n  \"key\": \"second\"\n}\n")
	if list := decodeOutput[[]listedKey](klamm("keys", "list", keys, "--json")); len(list) != 2 || list[0].Active || !list[1].Active || list[1].Key != "second" {
		t.Errorf("the keys are %+v", list)
	}
	text, err := os.ReadFile(keys)
	_, second, _ := strings.Cut(string(text), "\n")
	if err != nil || os.WriteFile(keys+"2", []byte(second), 0o600) != nil {
		t.Fatal("cannot copy the second key")
	}
	if list := klamm("keys", "list", keys).ok(); !strings.Contains(list, "second") || strings.Contains(list, second[10:30]) {
		t.Fatalf("the list is\n%s", list)
	}
	shows(klamm("keys", "needed", dir), "first")
	klamm("log", "dump", filepath.Join(dir, "orders-0"), "--keys", keys+"2").fails(1, `no key named "first"`)
	klamm("keys", "rewrap", dir, "--keys", keys+"2").fails(1, `no key named "first"`)
	interrupted, interrupt := context.WithCancel(t.Context())
	interrupt()
	var screen strings.Builder
	_, err = rewrapDir(interrupted, dir, keysFlag(keys), &progress{out: &screen})
	if err == nil || !strings.Contains(err.Error(), "keep all the keys") {
		t.Errorf("a rewrap that was interrupted gave %v", err)
	}
	old := decodeOutput[[]neededKey](klamm("keys", "needed", dir, "--json"))[0]
	count, err := rewrapDir(t.Context(), dir, keysFlag(keys), &progress{out: &screen})
	if err != nil || old.Key != "first" || old.Objects != nil || count != old.Files || !strings.Contains(screen.String(), fmt.Sprintf("1 of %d files", count)) {
		t.Errorf("of %+v, rewrapped %d and showed %q: %v", old, count, &screen, err)
	}
	klamm("keys", "rewrap", dir, "--keys", keys, "--json").prints("{\n  \"files\": 0\n}\n")
	if needed := klamm("keys", "needed", dir).ok(); strings.Contains(needed, "first") {
		t.Fatalf("after a rewrap the directory needs\n%s", needed)
	}

	n = testnode.StartOnLoopback(t, "log.dirs="+dir, "klamm.encryption.keys.file="+keys+"2")
	shows(client().run("consume", "orders", "--from", "start", "-n", "1"), "a-secret")
	klamm("keys", "rewrap", dir, "--keys", keys).fails(1, "stop it first")
}
