package quorum

import (
	"errors"

	"github.com/klamm-io/klamm/internal/disk"
)

const (
	// reserveBytes is set aside past the end of each copy, so that a node whose
	// disk is full can still restart, shorten retention and delete topics.
	reserveBytes = 2 << 20
	// A process leaves one part in sparedShare of the reserve that it found. A
	// start writes to the log, so without it a busy admin client on a full disk
	// would leave a node that cannot come back, even to serve reads.
	sparedShare = 4
	// slackBytes covers the framing of an entry and the hard state that commits it.
	slackBytes = 256
	// startBytes is the least reserve with which a rebuilt copy cannot hold up a start.
	startBytes = 64 << 10
)

// reservingFS gives a new file its reserve before the file replaces another:
// space that the old one gave up would go to whoever wrote next.
type reservingFS struct {
	disk.FS
	size int64
}

func (r reservingFS) Create(name string) (disk.File, error) {
	file, err := r.FS.Create(name)
	if err != nil {
		return nil, err
	}
	if err := file.Reserve(r.size); err != nil {
		return nil, errors.Join(err, file.Close(), r.Remove(name))
	}
	return file, nil
}

// findReserve takes the whole reserve or, on a full disk, about what is left of it.
// The copies grow in step, so that the first cannot take what the second needs.
func (m *mirror) findReserve() {
	for room := int64(slackBytes); room <= reserveBytes; room *= 2 {
		for w := range m.inUse {
			if w.file.Reserve(w.size+room) != nil {
				return
			}
			w.reserved, w.spared = w.size+room, room/sparedShare
		}
	}
}

// makeRoom fails if an entry of n bytes might find the disk full.
func (w *wal) makeRoom(n int) error {
	need := w.size + int64(n) + slackBytes
	if need+reserveBytes/2 <= w.reserved {
		return nil
	}
	if w.file.Reserve(need+reserveBytes) == nil {
		w.reserved, w.spared = need+reserveBytes, reserveBytes/sparedShare
		return nil
	}
	return w.file.Reserve(need + w.spared)
}
