package cli

import (
	"errors"
	"os"
	"testing"
)

// TestMain keeps the profiles and passwords of whoever runs the tests out of them.
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "klamm-config")
	err = errors.Join(err, os.Setenv(configDirVariable, dir))
	for _, name := range []string{profileVariable, "KLAMM_PASSWORD", "KLAMM_NEW_PASSWORD", "KLAMM_KEY_PASSWORD"} {
		err = errors.Join(err, os.Unsetenv(name))
	}
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	m.Run()
}
