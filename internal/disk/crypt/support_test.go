package crypt_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/crypt"
	"github.com/klamm-io/klamm/internal/disk/crypt/crypttest"
)

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

var ring = crypttest.Ring

func nothingPlain(string) bool { return false }

// over is a new process's view of a disk.
func over(inner disk.FS, keys ...string) *crypt.FS {
	if len(keys) == 0 {
		keys = []string{"a"}
	}
	return crypt.New(inner, ring(keys...), nothingPlain)
}

func holds(t *testing.T, fsys disk.FS, name string, want []byte) {
	t.Helper()
	got, err := disk.ReadFile(fsys, name)
	if must(t, err); !bytes.Equal(got, want) {
		t.Fatalf("%s holds %.40q, want %.40q", name, got, want)
	}
}

func writeAt(fsys disk.FS, name string, p []byte, pos int64) error {
	f, err := fsys.Open(name)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(p, pos)
	return errors.Join(err, f.Close())
}
