package simdisk_test

import (
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

func TestKillEndsMountsAndKeepsBytes(t *testing.T) {
	d := simdisk.New(1)
	old := d.Mount()
	f := put(t, old, "/f", "a")
	write(t, f, 1, "b")
	lock, err := old.Lock("/lock")
	must(t, err)
	_, err = d.Mount().Lock("/lock")
	wantErr(t, err, disk.ErrLocked)
	equal(t, d.OpenFiles(), 2)

	d.Kill()
	equal(t, d.OpenFiles(), 0)
	wantErr(t, f.Sync(), simdisk.ErrGone)
	wantErr(t, old.RemoveAll("/f"), simdisk.ErrGone)
	equal(t, read(t, d.Mount(), "/f"), "ab")
	_, err = d.Mount().Lock("/lock")
	must(t, err)
	wantErr(t, lock.Close(), simdisk.ErrGone)
	_, err = d.Mount().Lock("/lock")
	wantErr(t, err, disk.ErrLocked)
}

func TestUseAfterCloseFails(t *testing.T) {
	f := put(t, simdisk.New(1).Mount(), "/f", "a")
	must(t, f.Close())
	_, err := f.ReadAt(make([]byte, 1), 0)
	wantErr(t, err, fs.ErrClosed)
	wantErr(t, f.Sync(), fs.ErrClosed)
	wantErr(t, f.Close(), fs.ErrClosed)
}

func TestPowerCutOutcomes(t *testing.T) {
	twoDirs := func(t *testing.T, m disk.FS) {
		t.Helper()
		must(t, m.Mkdir("/a"))
		must(t, m.Mkdir("/b"))
		must(t, m.SyncDir("/"))
	}
	tests := []struct {
		name     string
		scenario func(*testing.T, *simdisk.Disk, disk.FS)
		want     []string
	}{
		{"a kill does not sync", func(t *testing.T, d *simdisk.Disk, m disk.FS) {
			write(t, putDurable(t, m, "/f", "a"), 1, "bc")
			d.Kill()
		}, []string{"f=a", "f=a\x00", "f=a\x00\x00", "f=ab", "f=abc"}},
		{"a sector has any of its versions", func(t *testing.T, _ *simdisk.Disk, m disk.FS) {
			f := putDurable(t, m, "/f", "aa")
			write(t, f, 0, "b")
			write(t, f, 1, "c")
		}, []string{"f=aa", "f=ba", "f=bc"}},
		{"a truncation is undone", func(t *testing.T, _ *simdisk.Disk, m disk.FS) {
			must(t, putDurable(t, m, "/f", "abc").Truncate(1))
		}, []string{"f=a", "f=ab", "f=abc"}},
		{"a synced truncation hides old bytes", func(t *testing.T, _ *simdisk.Disk, m disk.FS) {
			f := putDurable(t, m, "/f", "abc")
			must(t, f.Truncate(1))
			must(t, f.Sync())
			must(t, f.Truncate(2))
		}, []string{"f=a", "f=a\x00"}},
		{"a sync misses later writes", func(t *testing.T, d *simdisk.Disk, m disk.FS) {
			f := putDurable(t, m, "/f", "a")
			write(t, f, 0, "b")
			once(d, simdisk.OpSync, func() error { write(t, f, 0, "c"); return nil })
			must(t, f.Sync())
		}, []string{"f=b", "f=c"}},
		{"a directory sync misses later names", func(t *testing.T, d *simdisk.Disk, m disk.FS) {
			once(d, simdisk.OpSyncDir, func() error { put(t, m, "/g", "2"); return nil })
			putDurable(t, m, "/f", "1")
		}, []string{"f=1", "f=1 g=2"}},
		{"names are independent", func(t *testing.T, _ *simdisk.Disk, m disk.FS) {
			putDurable(t, m, "/f", "1")
			put(t, m, "/g", "2")
			must(t, m.Remove("/f"))
		}, []string{"", "f=1", "g=2", "f=1 g=2"}},
		{"a tree goes with its name", func(t *testing.T, _ *simdisk.Disk, m disk.FS) {
			must(t, m.Mkdir("/d"))
			putDurable(t, m, "/d/f", "1")
		}, []string{"", "d(f=1)"}},
		{"replacing is atomic", func(t *testing.T, _ *simdisk.Disk, m disk.FS) {
			putDurable(t, m, "/f", "old")
			put(t, m, "/tmp", "new")
			must(t, m.Rename("/tmp", "/f"))
		}, []string{"f=old", "f=old tmp=new", "f=new"}},
		{"changes to one name keep their order", func(t *testing.T, _ *simdisk.Disk, m disk.FS) {
			putDurable(t, m, "/f", "old")
			must(t, m.Rename("/f", "/g"))
			put(t, m, "/f", "new")
		}, []string{"f=old", "g=old", "f=new g=old"}},
		{"a sync covers one directory", func(t *testing.T, _ *simdisk.Disk, m disk.FS) {
			twoDirs(t, m)
			put(t, m, "/a/f", "1")
			putDurable(t, m, "/b/f", "2")
		}, []string{"a() b(f=2)", "a(f=1) b(f=2)"}},
		{"either directory settles a rename", func(t *testing.T, _ *simdisk.Disk, m disk.FS) {
			twoDirs(t, m)
			put(t, m, "/a/f", "1")
			must(t, m.Rename("/a/f", "/b/f"))
			must(t, m.SyncDir("/b"))
		}, []string{"a() b(f=1)"}},
		{"a file outlives the directory it left", func(t *testing.T, _ *simdisk.Disk, m disk.FS) {
			twoDirs(t, m)
			putDurable(t, m, "/a/f", "1")
			must(t, m.Rename("/a/f", "/b/f"))
			must(t, m.Remove("/a"))
		}, []string{"a(f=1) b()", "a() b(f=1)", "b(f=1)"}},
		{"directories never contain each other", func(t *testing.T, _ *simdisk.Disk, m disk.FS) {
			twoDirs(t, m)
			must(t, m.Mkdir("/a/c"))
			must(t, m.SyncDir("/a"))
			must(t, m.Rename("/a/c", "/b/c"))
			must(t, m.Rename("/a", "/b/c/a"))
		}, []string{"a(c()) b()", "a() b(c())", "b(c(a()))"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			wantOutcomes(t, afterCuts(t, func(d *simdisk.Disk, m disk.FS) { test.scenario(t, d, m) }), test.want...)
		})
	}
}

func TestSectorsPersistOutOfOrder(t *testing.T) {
	synced, tail := strings.Repeat("s", sector+10), strings.Repeat("t", 2*sector-10)
	outcomes := afterCuts(t, func(_ *simdisk.Disk, m disk.FS) {
		write(t, putDurable(t, m, "/f", synced), int64(len(synced)), tail)
	})
	for _, got := range outcomes {
		if !strings.HasPrefix(got, "f="+synced) || len(got) > len("f=")+3*sector {
			t.Fatalf("a cut left %q", got)
		}
	}
	if !slices.Contains(outcomes, "f="+synced+strings.Repeat("\x00", sector-10)+tail[:sector]) {
		t.Error("no cut kept the last sector and lost the one before")
	}
}

func BenchmarkAppendAndSync(b *testing.B) {
	f := put(b, simdisk.New(1).Mount(), "/f", "")
	record := make([]byte, 100)
	b.SetBytes(int64(len(record)))
	// Wrapping round bounds the memory that a long run takes.
	for offset := int64(0); b.Loop(); offset = (offset + int64(len(record))) % 50e6 {
		if _, err := f.WriteAt(record, offset); err != nil || f.Sync() != nil {
			b.Fatal("append failed")
		}
	}
}
