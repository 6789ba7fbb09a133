package objectstest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/klamm-io/klamm/internal/storage/tier/objects"
)

// Contents returns bytes that follow from their count.
func Contents(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data) // It never fails.
	return data
}

// Contract checks an empty store against what objects.Store promises, and leaves it empty.
func Contract(t *testing.T, store objects.Store) {
	t.Helper()
	c := contract{t, store}
	c.ranges()
	c.failedPuts()
	c.listing()
	c.concurrency()
	c.lists("")
}

type contract struct {
	*testing.T
	objects.Store
}

func (c contract) is(err, want error, format string, args ...any) {
	c.Helper()
	if !errors.Is(err, want) {
		c.Errorf("%s: got %v, want %v", fmt.Sprintf(format, args...), err, want)
	}
}

func (c contract) put(name string, data []byte) {
	c.Helper()
	c.is(c.Put(c.Context(), name, bytes.NewReader(append(slices.Clip(data), "more"...)), int64(len(data))), nil, "putting %s", name)
}

func (c contract) holds(name string, offset int, want []byte) {
	c.Helper()
	got := make([]byte, len(want)+1)
	if err := c.Get(c.Context(), name, int64(offset), got[:len(want)]); err != nil || !bytes.Equal(got, append(slices.Clip(want), 0)) {
		c.Errorf("the %d bytes at %d of %s differ: %v", len(want), offset, name, err)
	}
}

func (c contract) lacks(name string) {
	c.Helper()
	_, err := c.Stat(c.Context(), name)
	c.is(err, fs.ErrNotExist, "the size of %s", name)
	c.is(c.Get(c.Context(), name, 0, make([]byte, 1)), fs.ErrNotExist, "getting %s", name)
}

func (c contract) lists(prefix string, want ...string) {
	c.Helper()
	var got []string
	err := c.List(c.Context(), prefix, func(name string) error {
		got = append(got, name)
		return nil
	})
	if slices.Sort(got); err != nil || !slices.Equal(got, want) {
		c.Errorf("listing %q: got %q, %v; want %q", prefix, got, err, want)
	}
}

func (c contract) ranges() {
	dice := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{0, 1, 64<<10 - 1, 64 << 10, 64<<10 + 1, 2<<20 + 77} {
		name, data := fmt.Sprintf("sizes/%d.log", size), Contents(size)
		c.lacks(name)
		c.put(name, data)
		if got, err := c.Stat(c.Context(), name); got != int64(size) || err != nil {
			c.Errorf("%s has %d bytes: %v", name, got, err)
		}
		c.holds(name, 0, data)
		for range 8 {
			from := dice.IntN(size + 1)
			c.holds(name, from, data[from:from+dice.IntN(size-from+1)])
		}
		for _, offset := range []int64{-1, int64(size) - 1, int64(size), 1 << 40} {
			c.is(c.Get(c.Context(), name, offset, make([]byte, 2)), io.ErrUnexpectedEOF, "getting 2 bytes at %d of %s", offset, name)
		}
		c.is(c.Delete(c.Context(), name, name, "never/there"), nil, "deleting %s", name)
		c.lacks(name)
	}
}

// breaking fails past its first bytes.
type breaking struct{}

func (breaking) ReadAt(p []byte, at int64) (int, error) {
	if at+int64(len(p)) > 1<<20 {
		return 0, ErrFault
	}
	return len(p), nil
}

func (c contract) failedPuts() {
	c.is(c.Put(c.Context(), "failed", breaking{}, 2<<20), ErrFault, "putting a body that fails")
	c.is(c.Put(c.Context(), "failed", bytes.NewReader(Contents(10)), 11), io.ErrUnexpectedEOF, "putting a short body")
	ended, cancel := context.WithCancel(c.Context())
	cancel()
	c.is(c.Put(ended, "failed", breaking{}, 1), context.Canceled, "putting too late")
	c.lacks("failed")
	for _, name := range []string{"", "/a", "a/", "a//b", "a/../b", ".hidden"} {
		c.is(c.Put(c.Context(), name, breaking{}, 1), fs.ErrInvalid, "putting %q", name)
	}
}

func (c contract) listing() {
	names := []string{"a/1/x", "a/1/y", "a/10/x", "ab", "b/x"}
	for _, name := range names {
		c.put(name, []byte(name))
	}
	c.lists("", names...)
	c.lists("a", names[:4]...)
	c.lists("a/1", names[:3]...)
	c.lists("a/1/", names[:2]...)
	c.lists("a/1/y", "a/1/y")
	c.lists("c/")
	calls := 0
	if err := c.List(c.Context(), "", func(string) error { calls++; return ErrFault }); !errors.Is(err, ErrFault) || calls != 1 {
		c.Errorf("a listing that was told to stop made %d calls and returned %v", calls, err)
	}
	c.is(c.List(c.Context(), "", func(name string) error { return c.Delete(c.Context(), name) }), nil, "deleting while listing")
}

func (c contract) concurrency() {
	var users sync.WaitGroup
	for user := range 4 {
		users.Go(func() {
			for round := range 4 {
				name, data := fmt.Sprintf("busy/0/%d-%d", user, round), Contents(1000+user)
				c.put(name, data)
				c.holds(name, 0, data)
				c.is(c.Delete(c.Context(), name), nil, "deleting %s", name)
			}
		})
	}
	users.Wait()
}
