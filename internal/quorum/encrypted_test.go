package quorum

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/crypt"
	"github.com/klamm-io/klamm/internal/disk/crypt/crypttest"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

func mount(d *simdisk.Disk, encrypted bool) disk.FS {
	if !encrypted {
		return d.Mount()
	}
	return crypt.New(d.Mount(), crypttest.Ring("test"), func(string) bool { return false })
}

func TestAnEncryptedLogOutlastsAnyNumberOfStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 1)
		r.encrypted = true
		var want []string
		for i := range 250 {
			r.reopensWith(want...)
			if strings.Contains(r.logged.String(), "repairing") {
				t.Fatalf("start %d logged %s", i, &r.logged)
			}
			want = append(want, fmt.Sprint(i))
			r.commit(want[i])
			r.disk.PowerCut()
		}
	})
}
