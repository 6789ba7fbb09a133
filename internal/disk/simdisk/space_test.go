package simdisk_test

import (
	"syscall"
	"testing"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

func TestFullDisk(t *testing.T) {
	d := simdisk.New(1)
	d.SetCapacity(10)
	m := d.Mount()
	reserved, f := put(t, m, "/reserved", ""), put(t, m, "/f", "ab")
	wantErr(t, reserved.Reserve(9), syscall.ENOSPC)
	must(t, reserved.Reserve(6))

	n, err := f.WriteAt([]byte("cdef"), 2)
	wantErr(t, err, syscall.ENOSPC)
	equal(t, n, 2)
	d.SetCapacity(5)
	usage, err := m.Usage("/")
	must(t, err)
	equal(t, usage, disk.Usage{TotalBytes: 5})

	write(t, f, 0, "AB")
	write(t, reserved, 0, "123")
	must(t, m.Mkdir("/d"))
	put(t, m, "/d/empty", "")
	equal(t, tree(t, m, "/"), "d(empty=) f=ABcd reserved=123")
	equal(t, d.Used(), 10)
	must(t, reserved.Truncate(3))
	equal(t, d.Used(), 7)
}

func TestSpaceReturnsWithTheLastOpener(t *testing.T) {
	d := simdisk.New(1)
	m := d.Mount()
	first := put(t, m, "/f", "abc")
	second, err := m.Open("/f")
	must(t, err)
	must(t, m.Remove("/f"))
	must(t, first.Close())
	equal(t, d.Used(), 3)
	must(t, second.Close())
	equal(t, d.Used(), 0)

	put(t, m, "/old", "abc")
	put(t, m, "/new", "d")
	must(t, m.Rename("/new", "/old"))
	equal(t, d.Used(), 4)
	d.Kill()
	equal(t, d.Used(), 1)
}
