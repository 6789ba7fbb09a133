package sim_test

import (
	"flag"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/crypt"
	"github.com/klamm-io/klamm/internal/disk/crypt/crypttest"
	"github.com/klamm-io/klamm/internal/storage"
)

var encryptAll = flag.Bool("encrypted", false, "encrypt the disks of every seed, instead of every fourth")

func isEncrypted(seed uint64) bool { return *encryptAll || seed%4 == 3 }

func encryption(on bool) config.Override {
	setting := config.Override{Key: "klamm.encryption.keys.file"}
	if on {
		setting.Value = "/secrets/keys"
	}
	return setting
}

// contents returns the member's files as its node sees them, and where on the disk the contents of a segment begin.
func (m *member) contents() (fsys disk.FS, headerBytes int64) {
	if !m.cluster.encrypted {
		return m.disk.Mount(), 0
	}
	return crypt.New(m.disk.Mount(), crypttest.Ring("test"), storage.IsPlainFile), crypt.HeaderBytes
}
