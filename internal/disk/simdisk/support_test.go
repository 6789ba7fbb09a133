package simdisk_test

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

const sector = 512

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantErr(t *testing.T, got, want error) {
	t.Helper()
	if _, ok := errors.AsType[*fs.PathError](got); !ok || !errors.Is(got, want) {
		t.Fatalf("got error %v, want a path error for %v", got, want)
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %#v, want %#v", got, want)
	}
}

func write(t testing.TB, f disk.File, offset int64, data string) {
	t.Helper()
	_, err := f.WriteAt([]byte(data), offset)
	must(t, err)
}

// put makes a file whose contents are durable and whose name is not.
func put(t testing.TB, m disk.FS, name, data string) disk.File {
	t.Helper()
	f, err := m.Create(name)
	must(t, err)
	write(t, f, 0, data)
	must(t, f.Sync())
	return f
}

// putDurable makes a file that no power cut may harm.
func putDurable(t testing.TB, m disk.FS, name, data string) disk.File {
	t.Helper()
	f := put(t, m, name, data)
	must(t, m.SyncDir(path.Dir(name)))
	return f
}

func read(t *testing.T, m disk.FS, name string) string {
	t.Helper()
	info, err := m.Stat(name)
	must(t, err)
	f, err := m.Open(name)
	must(t, err)
	data := make([]byte, info.Size)
	_, err = f.ReadAt(data, 0)
	must(t, errors.Join(err, f.Close()))
	return string(data)
}

// tree describes everything under dir, as in "a=text d(b=text)".
func tree(t *testing.T, m disk.FS, dir string) string {
	t.Helper()
	entries, err := m.ReadDir(dir)
	must(t, err)
	var parts []string
	for _, e := range entries {
		if name := path.Join(dir, e.Name); e.IsDir {
			parts = append(parts, e.Name+"("+tree(t, m, name)+")")
		} else {
			parts = append(parts, e.Name+"="+read(t, m, name))
		}
	}
	return strings.Join(parts, " ")
}

// afterCuts runs a scenario and cuts the power under many seeds. It returns the
// distinct trees that remain, sorted.
func afterCuts(t *testing.T, scenario func(*simdisk.Disk, disk.FS)) []string {
	t.Helper()
	seen := map[string]bool{}
	for seed := range uint64(1500) {
		d := simdisk.New(seed)
		scenario(d, d.Mount())
		d.PowerCut()
		seen[tree(t, d.Mount(), "/")] = true
	}
	return slices.Sorted(maps.Keys(seen))
}

func wantOutcomes(t *testing.T, got []string, want ...string) {
	t.Helper()
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Fatalf("got outcomes %q, want %q", got, want)
	}
}

// once runs action in the next operation of the given kind.
func once(d *simdisk.Disk, kind simdisk.OpKind, action func() error) {
	d.SetHook(func(op simdisk.Op) error {
		if op.Kind != kind {
			return nil
		}
		d.SetHook(nil)
		return action()
	})
}
