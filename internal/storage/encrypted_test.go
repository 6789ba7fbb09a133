package storage

import (
	"testing"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/crypt"
	"github.com/klamm-io/klamm/internal/disk/crypt/crypttest"
)

func (n *node) encrypt() {
	ring := crypttest.Ring("test")
	n.mount, n.headerBytes = func() disk.FS { return crypt.New(n.sim.Mount(), ring, IsPlainFile) }, crypt.HeaderBytes
}

func TestAnEncryptedSegmentThatIsWornOutIsRolled(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.encrypt()
		for range 200 {
			n.start()
			n.fill(1)
			n.stop()
		}
		n.start()
		n.wantIntact()
		equal(n.t, "segments", len(n.log.segments), 2)
	})
}
