package node_test

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/crypt"
	"github.com/klamm-io/klamm/internal/disk/crypt/crypttest"
	"github.com/klamm-io/klamm/internal/node"
	"github.com/klamm-io/klamm/internal/storage"
)

const (
	keysFile     = "/secrets/keys"
	identityFile = dataDir + "/klamm.properties"
)

func (r *rig) setKeyFile(text []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.keys = text
}

func (r *rig) setKeys(names ...string) { r.setKeyFile(crypttest.KeyFile(names...)) }

func (r *rig) readKeys(name string) ([]byte, error) {
	if name != keysFile {
		return os.ReadFile(name)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.keys) == 0 {
		return r.keys, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return r.keys, nil
}

// contents is files as a node with the rig's keys sees them.
func (r *rig) contents() map[string]string {
	text, err := r.readKeys(keysFile)
	if err != nil {
		return r.files()
	}
	ring, err := crypt.ParseRing(text)
	must(r.t, err)
	return r.filesOn(crypt.New(r.disk.Mount(), ring, storage.IsPlainFile))
}

func (r *rig) fillTopic(name string, configs map[string]*string, value string) {
	_, err := kadm.NewClient(r.client()).CreateTopic(r.t.Context(), 1, 1, configs, name)
	must(r.t, err)
	r.produce(name, value)
}

func (r *rig) wantFirstValue(topic, want string) {
	r.t.Helper()
	got := r.client(kgo.ConsumeTopics(topic)).PollFetches(r.t.Context()).Records()
	if string(got[0].Value) != want {
		r.t.Fatalf("%s holds %q, want %q", topic, got[0].Value, want)
	}
}

func TestNoRecordSettingOrGroupIsFoundOnAnEncryptedDisk(t *testing.T) {
	const value, setting, group = "a-secret-value", "987654321987", "a-secret-group"
	simulate(t, func(t *testing.T, r *rig) {
		r.setKeys("a")
		n := r.start()
		r.fillTopic("t", map[string]*string{"retention.bytes": new(setting)}, value)
		must(t, kadm.NewClient(r.client()).CommitAllOffsets(t.Context(), group, kadm.Offsets{"t": {0: {Topic: "t", At: 1}}}))
		must(t, n.Close())
		for _, secret := range []string{value, setting, group} {
			var decrypted bool
			for _, data := range r.contents() {
				decrypted = decrypted || strings.Contains(data, secret)
			}
			if !decrypted {
				t.Errorf("%s is not stored at all", secret)
			}
			for name, data := range r.files() {
				if strings.Contains(data, secret) {
					t.Errorf("%s holds %s", name, secret)
				}
			}
		}
		if identity := r.files()[identityFile]; !strings.HasPrefix(identity, "format.version=4\n") {
			t.Errorf("an earlier release would open a directory with\n%s", identity)
		}
	})
}

func TestTheWrongKeysAreRefusedWithNothingTouched(t *testing.T) {
	a, b := crypttest.KeyFile("a"), crypttest.KeyFile("b")
	for name, c := range map[string]struct {
		written, given []byte
		lost, want     string
	}{
		"no keys":               {written: a, want: "/data is encrypted: set klamm.encryption.keys.file"},
		"no keys, unclaimed":    {written: a, lost: identityFile, want: "/data is encrypted"},
		"no key file":           {written: a, given: []byte{}, want: "open /secrets/keys"},
		"a bad key file":        {written: a, given: []byte("a=short"), want: "/secrets/keys: line 1"},
		"a missing key":         {written: a, given: b, want: `no key named "a"`},
		"a missing key or list": {written: a, given: b, lost: dataDir + "/" + crypt.ListName, want: `no key named "a"`},
		"a wrong key":           {written: a, given: bytes.Replace(b, []byte("b="), []byte("a="), 1), want: `"a" is not the one`},
		"plain data":            {given: a, want: "klamm keys encrypt"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, r *rig) {
				r.setKeyFile(c.written)
				n := r.start()
				r.fillTopic("t", nil, "value")
				must(t, n.Close())
				if c.lost != "" {
					must(t, r.disk.Mount().Remove(c.lost))
				}
				before := r.files()
				r.setKeyFile(c.given)
				if _, err := r.tryStart(); err == nil || !strings.Contains(err.Error(), c.want) {
					t.Fatalf("the start gave %v, want %q", err, c.want)
				}
				if !maps.Equal(before, r.files()) {
					t.Fatal("the directory was changed")
				}
				if r.setKeyFile(c.written); c.lost != identityFile {
					r.start()
					r.wantFirstValue("t", "value")
				}
			})
		})
	}
}

func TestAKeyIsAddedWhileRunningAndTheOldOneRetired(t *testing.T) {
	simulate(t, func(t *testing.T, r *rig) {
		r.setKeys("old")
		n := r.start()
		r.fillTopic("before", nil, "one")
		r.setKeys("new")
		time.Sleep(time.Minute)
		if strings.Count(r.logged(), "cannot use the key file") != 1 {
			t.Fatalf("a key file without the old key was met with\n%s", r.logged())
		}
		r.wantFirstValue("before", "one")
		r.setKeys("old", "new")
		time.Sleep(time.Minute)
		r.fillTopic("after", nil, "two")
		must(t, n.Close())
		for topic, want := range map[string]string{"before": "old", "after": "new"} {
			key, err := crypt.KeyName(strings.NewReader(r.files()[dataDir+"/"+topic+"-0/00000000000000000000.log"]))
			if must(t, err); key != want {
				t.Errorf("%s is under the key %q", topic, key)
			}
		}
		_, err := crypt.New(r.disk.Mount(), crypttest.Ring("old", "new"), storage.IsPlainFile).Rewrap(dataDir)
		must(t, err)
		r.disk.PowerCut()
		r.setKeys("new")
		r.start()
		r.wantFirstValue("before", "one")
		r.wantFirstValue("after", "two")
	})
}

type failingStat struct{ disk.FS }

func (failingStat) Stat(string) (disk.Info, error) { return disk.Info{}, syscall.EIO }

func TestADirectoryThatCannotBeLookedAtIsNotTakenForPlain(t *testing.T) {
	if _, _, err := node.DirIsEncrypted(failingStat{}, dataDir); !errors.Is(err, syscall.EIO) {
		t.Errorf("got %v", err)
	}
}
