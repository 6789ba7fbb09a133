package objects_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"testing"

	"github.com/klamm-io/klamm/internal/disk/crypt"
	"github.com/klamm-io/klamm/internal/disk/crypt/crypttest"
	"github.com/klamm-io/klamm/internal/storage/tier/objects"
	"github.com/klamm-io/klamm/internal/storage/tier/objects/objectstest"
)

func ring(names ...string) func() *crypt.Ring {
	keys := crypttest.Ring(names...)
	return func() *crypt.Ring { return keys }
}

func TestNodesWithOtherKeysReadAnObjectOrSayWhyNot(t *testing.T) {
	stored, data := objectstest.New(), objectstest.Contents(100_000)
	plain, old, rotated := objects.Encrypt(stored, nil), objects.Encrypt(stored, ring("old")), objects.Encrypt(stored, ring("old", "new"))
	names, nodes := []string{"plain", "old", "rotated"}, []objects.Store{plain, old, rotated}
	for writer, name := range names {
		must(t, put(t, nodes[writer], name, data))
		for reader, node := range nodes {
			got, err := get(t, node, name)
			if reader >= writer && (err != nil || !bytes.Equal(got, data)) || reader < writer && !errors.Is(err, crypt.ErrKey) {
				t.Errorf("%s reading from %s: %v", names[reader], name, err)
			}
			if err := node.Get(t.Context(), name, 500, make([]byte, 10)); reader < writer && !errors.Is(err, crypt.ErrKey) {
				t.Errorf("%s reading a range from %s: %v", names[reader], name, err)
			}
		}
	}
	if sealed := stored.Bytes("old" + objects.EncryptedSuffix); len(sealed) < len(data) || bytes.Contains(sealed, data[:16]) {
		t.Error("the object is not encrypted")
	}
	if counts, err := objects.SurveyKeys(t.Context(), stored); err != nil || !maps.Equal(counts, map[string]int{"old": 1, "new": 1}) {
		t.Errorf("the keys in use are %v: %v", counts, err)
	}
	if must(t, plain.Delete(t.Context(), names...)); len(stored.Names()) > 0 {
		t.Errorf("a node without keys left %q", stored.Names())
	}
}

func TestAChangedObjectDoesNotDecrypt(t *testing.T) {
	const header, chunk = 160, 64<<10 + 16
	stored := objectstest.New()
	for _, name := range []string{"a", "b"} {
		must(t, put(t, objects.Encrypt(stored, ring("k")), name, objectstest.Contents(3*64<<10)))
	}
	a, b := stored.Bytes("a.enc"), stored.Bytes("b.enc")
	changed := [][]byte{
		b, a[:len(a)-chunk], slices.Concat(a[:header], b[header:]),
		slices.Concat(a[:header], a[header+chunk:header+2*chunk], a[header:header+chunk], a[header+2*chunk:]),
	}
	for _, at := range []int{0, 8, 80, 139, 150, 159, header, len(a) - 1} {
		flipped := slices.Clone(a)
		flipped[at] ^= 1
		changed = append(changed, flipped)
	}
	for i, data := range changed {
		stored.Set("a.enc", data)
		if _, err := get(t, objects.Encrypt(stored, ring("k")), "a"); !errors.Is(err, objects.ErrDamaged) {
			t.Errorf("change %d: %v", i, err)
		}
	}
}

func TestAHeaderIsReadOnceButStatAsksTheStore(t *testing.T) {
	stored := objectstest.New()
	store := objects.Encrypt(stored, ring("k"))
	must(t, put(t, store, "a", objectstest.Contents(1<<20)))
	for i := range int64(3) {
		must(t, store.Get(t.Context(), "a", i*300_000, make([]byte, 100)))
	}
	if calls := stored.Calls(); calls.Gets != 4 || calls.GotBytes > 200_000 {
		t.Errorf("three small reads took %+v", calls)
	}
	stored.Set("a.enc", nil)
	if _, err := store.Stat(t.Context(), "a"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a lost object: %v", err)
	}
}

// rereading reads a body twice, as a store that tries again does.
type rereading struct {
	objects.Store
	between func()
}

func (r rereading) Put(ctx context.Context, name string, body io.ReaderAt, size int64) error {
	_, _ = io.Copy(io.Discard, io.NewSectionReader(body, 0, size))
	r.between()
	return r.Store.Put(ctx, name, body, size)
}

func TestANonceNeverSealsTwoContents(t *testing.T) {
	data := objectstest.Contents(200_000)
	must(t, put(t, objects.Encrypt(rereading{objectstest.New(), func() {}}, ring("k")), "a", data))
	if put(t, objects.Encrypt(rereading{objectstest.New(), func() { data[0]++ }}, ring("k")), "a", data) == nil {
		t.Error("a body that changed was stored")
	}
}
