package objects_test

import (
	"bytes"
	"errors"
	"io/fs"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/storage/tier/objects"
	"github.com/klamm-io/klamm/internal/storage/tier/objects/objectstest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, store objects.Store, name string, data []byte) error {
	return store.Put(t.Context(), name, bytes.NewReader(data), int64(len(data)))
}

func get(t *testing.T, store objects.Store, name string) ([]byte, error) {
	size, err := store.Stat(t.Context(), name)
	if err != nil {
		return nil, err
	}
	data := make([]byte, size)
	return data, store.Get(t.Context(), name, 0, data)
}

func TestStoresKeepTheContract(t *testing.T) {
	for name, store := range map[string]objects.Store{
		"memory":              objectstest.New(),
		"directory":           objects.NewDir(disk.OS{}, t.TempDir()),
		"without keys":        objects.Encrypt(objectstest.New(), nil),
		"encrypted":           objects.Encrypt(objectstest.New(), ring("k")),
		"encrypted directory": objects.Encrypt(objects.NewDir(simdisk.New(1).Mount(), "/"), ring("k")),
	} {
		t.Run(name, func(t *testing.T) { objectstest.Contract(t, store) })
	}
}

func TestAMissingRootIsNoEmptyStore(t *testing.T) {
	root := filepath.Join(t.TempDir(), "unmounted")
	store := objects.NewDir(disk.OS{}, root)
	_, statErr := store.Stat(t.Context(), "a/b")
	for call, err := range map[string]error{
		"Put": put(t, store, "a/b", []byte("x")), "Get": store.Get(t.Context(), "a/b", 0, make([]byte, 1)), "Stat": statErr,
		"Delete": store.Delete(t.Context(), "a/b"), "List": store.List(t.Context(), "a/", nil),
	} {
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s returned %v", call, err)
		}
	}
	if _, err := (disk.OS{}).Stat(root); err == nil {
		t.Error("the root was made")
	}
}

func TestAPowerCutLeavesAnObjectWholeOrAbsent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		data, leftovers := objectstest.Contents(3000), 0
		for seed := range uint64(200) {
			d := simdisk.New(seed)
			must(t, disk.MkdirAll(d.Mount(), "/tier"))
			d.CutPowerAfter(int(seed % 20))
			putErr := put(t, objects.NewDir(d.Mount(), "/tier"), "a/b/c", data)
			d.PowerCut()
			d.CutPowerAfter(1 << 30)

			fsys := d.Mount()
			store := objects.NewDir(fsys, "/tier")
			if got, err := get(t, store, "a/b/c"); !bytes.Equal(got, data) && (putErr == nil || !errors.Is(err, fs.ErrNotExist)) {
				t.Fatalf("seed %d: the put returned %v, and then there were %d bytes: %v", seed, putErr, len(got), err)
			}
			uploads := func() int {
				must(t, store.List(t.Context(), "none", nil))
				entries, _ := fsys.ReadDir("/tier/.uploads")
				return len(entries)
			}
			leftovers += uploads()
			time.Sleep(2 * time.Hour)
			if uploads() > 0 {
				t.Fatalf("seed %d: the file of a crashed put stays", seed)
			}
		}
		if leftovers == 0 {
			t.Error("no young file of a put was spared")
		}
	})
}
