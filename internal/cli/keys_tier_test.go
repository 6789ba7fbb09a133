package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/crypt"
	"github.com/klamm-io/klamm/internal/disk/crypt/crypttest"
	"github.com/klamm-io/klamm/internal/sim/testnode"
	"github.com/klamm-io/klamm/internal/storage/tier/objects"
)

func TestKeysNeededCountsTheTier(t *testing.T) {
	root, dir, tier := t.TempDir(), t.TempDir(), t.TempDir()
	keys, properties := filepath.Join(root, "keys"), filepath.Join(root, "server.properties")
	if os.WriteFile(keys, crypttest.KeyFile("new"), 0o600) != nil || os.WriteFile(properties, []byte("klamm.tier.url=file://"+tier), 0o600) != nil {
		t.Fatal("cannot write the node's files")
	}
	testnode.StartOnLoopback(t, "log.dirs="+dir, "klamm.encryption.keys.file="+keys).Stop()
	store := objects.Encrypt(objects.NewDir(disk.OS{}, tier), func() *crypt.Ring { return crypttest.Ring("old") })
	if err := store.Put(t.Context(), "a/b", strings.NewReader("x"), 1); err != nil {
		t.Fatal(err)
	}
	got := strings.Join(strings.Fields(execute(t, strings.NewReader(""), "keys", "needed", dir, "--tier", properties).ok()), " ")
	if !strings.HasPrefix(got, "KEY FILES OBJECTS new ") || !strings.HasSuffix(got, " 0 old 0 1") {
		t.Errorf("the keys needed are %s", got)
	}
	execute(t, nil, "keys", "needed", dir, "--tier", properties, "--json").shows(`{ "key": "old", "files": 0, "objects": 1 }`).ok()
	var screen strings.Builder
	if _, err := surveyTier(t.Context(), properties, &progress{out: &screen}); err != nil || !strings.Contains(screen.String(), "1 object") {
		t.Errorf("the survey showed %q: %v", &screen, err)
	}
}
