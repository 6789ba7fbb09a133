package crypt_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/crypt"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

func TestReopeningAndRenamingAddNoGeneration(t *testing.T) {
	sim := simdisk.New(1)
	fsys, headerWrites := over(sim.Mount()), 0
	sim.SetHook(func(op simdisk.Op) error {
		if op.Kind == simdisk.OpWrite && op.Offset < crypt.HeaderBytes {
			headerWrites++
		}
		return nil
	})
	must(t, fsys.Mkdir("/0"))
	must(t, disk.WriteFile(fsys, "/0/f", nil))
	for i := range int64(300) {
		must(t, writeAt(fsys, fmt.Sprint("/", i, "/f"), []byte("x"), i))
		must(t, fsys.Rename(fmt.Sprint("/", i), fmt.Sprint("/", i+1)))
	}
	if holds(t, fsys, "/300/f", bytes.Repeat([]byte("x"), 300)); headerWrites != 1 {
		t.Fatalf("the header was written %d times", headerWrites)
	}
}

func TestAFileThatIsResumedTooOftenIsRefusedAndKept(t *testing.T) {
	sim := simdisk.New(1)
	must(t, disk.WriteFile(sim.Mount(), "/f", nil))
	var want []byte
	for range 197 {
		must(t, writeAt(over(sim.Mount()), "/f", []byte("life"), int64(len(want))))
		want = append(want, "life"...)
	}
	wantError(t, writeAt(over(sim.Mount()), "/f", []byte("more"), int64(len(want))), disk.ErrWorn)
	holds(t, over(sim.Mount()), "/f", want)
}

func TestAFullDiskWearsNothingOutAndTakesEmptyFiles(t *testing.T) {
	sim := simdisk.New(1)
	fsys := over(sim.Mount())
	must(t, disk.WriteFile(fsys, "/f", []byte("kept")))
	f, err := fsys.Open("/f")
	must(t, errors.Join(err, f.Reserve(10)))
	sim.SetCapacity(sim.Used())
	must(t, disk.WriteFile(fsys, "/empty", nil))
	for range 500 {
		_, err := f.WriteAt([]byte("does not fit"), 4)
		wantError(t, err, syscall.ENOSPC)
	}
	must(t, writeAt(over(sim.Mount()), "/f", []byte(" fits."), 4))
	holds(t, over(sim.Mount()), "/f", []byte("kept fits."))
}

func TestOnlyATailIsReplaced(t *testing.T) {
	fsys := over(simdisk.New(1).Mount())
	must(t, disk.WriteFile(fsys, "/f", []byte("one two three")))
	wantError(t, writeAt(fsys, "/f", []byte("TWO"), 4), disk.ErrOverwrite)
	must(t, writeAt(fsys, "/f", []byte("two"), 4))
	holds(t, fsys, "/f", []byte("one two three"))
	must(t, disk.NewCache(fsys, 1).Handle("/f").WriteLast([]byte("TWO"), 4))
	holds(t, fsys, "/f", []byte("one TWO"))
}

func TestARottedHeaderIsDamageAndNeverAWrongKey(t *testing.T) {
	const copyBytes = crypt.HeaderBytes / 2
	for at := range int64(164) {
		sim := simdisk.New(1)
		must(t, disk.WriteFile(over(sim.Mount()), "/f", []byte("text")))
		must(t, sim.FlipBit("/f", at, 0))
		holds(t, over(sim.Mount()), "/f", []byte("text"))
		// A write mends the first copy, so that the second can go.
		must(t, writeAt(over(sim.Mount()), "/f", []byte("s"), 4))
		must(t, sim.FlipBit("/f", copyBytes+at, 0))
		holds(t, over(sim.Mount()), "/f", []byte("texts"))
		must(t, sim.FlipBit("/f", at, 0))
		got, err := disk.ReadFile(over(sim.Mount()), "/f")
		if must(t, err); len(got) != 5 || string(got[:4]) != "\x00\x00\x00\x00" {
			t.Fatalf("without byte %d of either header the file holds %q", at, got)
		}
	}
}

func TestAnUnreadableHeaderIsNotAMissingOne(t *testing.T) {
	sim := simdisk.New(1)
	must(t, disk.WriteFile(over(sim.Mount()), "/f", []byte("text")))
	failBelow := func(end int64) {
		sim.SetHook(func(op simdisk.Op) error {
			if op.Kind == simdisk.OpRead && op.Offset < end {
				return syscall.EIO
			}
			return nil
		})
	}
	failBelow(1)
	holds(t, over(sim.Mount()), "/f", []byte("text"))
	failBelow(crypt.HeaderBytes)
	_, err := over(sim.Mount()).Open("/f")
	wantError(t, err, syscall.EIO)
}

func TestASpanSendsPlaintextToARealSocket(t *testing.T) {
	h, err := disk.NewCache(over(disk.OS{}), 1).Create(filepath.Join(t.TempDir(), "f"))
	must(t, err)
	defer h.Retire()
	want := bytes.Repeat([]byte("plaintext"), 100_000)
	must(t, h.WriteLast(want, 0))
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	receiver, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	must(t, err)
	defer func() { _ = receiver.Close() }()
	sender, err := listener.AcceptTCP()
	must(t, errors.Join(err, listener.Close()))
	go func() {
		span := h.Span(3, int64(len(want)-3))
		defer span.Close()
		_, _ = span.WriteTo(sender)
		_ = sender.Close()
	}()
	got, err := io.ReadAll(receiver)
	if must(t, err); !bytes.Equal(got, want[3:]) {
		t.Fatal("other bytes arrived")
	}
}

func BenchmarkFile(b *testing.B) {
	const fileBytes = 32 << 20
	for name, fsys := range map[string]disk.FS{"plain": disk.OS{}, "encrypted": over(disk.OS{})} {
		path := filepath.Join(b.TempDir(), "f")
		f, err := fsys.Create(path)
		must(b, err)
		for _, size := range []int64{1 << 10, 64 << 10} {
			p := make([]byte, size)
			b.Run(fmt.Sprint(name, "/write/", size), func(b *testing.B) {
				b.SetBytes(size)
				for pos := int64(0); b.Loop(); pos = (pos + size) % fileBytes {
					if pos == 0 {
						must(b, f.Truncate(0))
					}
					if _, err := f.WriteAt(p, pos); err != nil {
						b.Fatal(err)
					}
				}
			})
			b.Run(fmt.Sprint(name, "/read/", size), func(b *testing.B) {
				b.SetBytes(size)
				for b.Loop() {
					if _, err := f.ReadAt(p, 0); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
		must(b, f.Close())
		b.Run(name+"/reopen", func(b *testing.B) {
			for b.Loop() {
				f, err := fsys.Open(path)
				must(b, errors.Join(err, f.Close()))
			}
		})
	}
}
