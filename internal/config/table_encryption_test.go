package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWhereAKeyFileMayBe(t *testing.T) {
	root := t.TempDir()
	load := func(name string) (*Static, error) {
		return Load(Sources{Overrides: []Override{{Key: "log.dirs", Value: filepath.Join(root, "data")}, {Key: keysFileKey, Value: filepath.Join(root, name)}}})
	}
	for _, err := range []error{
		os.Mkdir(root+"/data", 0o700), os.WriteFile(root+"/data/keys", nil, 0o600), os.Symlink(root+"/data/keys", root+"/link"),
		os.WriteFile(root+"/data-keys", nil, 0o600), os.WriteFile(root+"/open", nil, 0o600), os.Chmod(root+"/open", 0o644),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"data/keys", "data/missing", "link"} {
		if _, err := load(name); err == nil || !strings.Contains(err.Error(), "inside the data directory") {
			t.Errorf("%s gave %v", name, err)
		}
	}
	for name, notices := range map[string]int{"data-keys": 0, "open": 1} {
		if static, err := load(name); err != nil || len(static.Notices()) != notices {
			t.Errorf("%s gave %v, or not %d notices", name, err, notices)
		}
	}
}
