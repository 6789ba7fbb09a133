package simdisk

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/klamm-io/klamm/internal/disk"
)

// ErrGone is the cause of every failure on a mount, or on one of its files,
// that predates a Kill or a PowerCut.
var ErrGone = errors.New("simulated process is gone")

// Disk is one volume. It outlives the processes that mount it.
type Disk struct {
	mu      sync.Mutex
	rng     *rand.Rand
	root    *inode
	names   nameJournal
	handles map[*handle]struct{} // Open files and locks of live mounts.
	era     uint64               // Counts kills. Mounts of earlier eras are dead.

	hook        func(Op) error
	opsUntilCut int // Not positive when no cut is planned.

	capacityBytes int64
	usedBytes     int64 // The footprints of all files that are named or open.
}

// New returns a disk of DefaultCapacity that holds only the directory "/".
func New(seed uint64) *Disk {
	return &Disk{
		rng:           rand.New(rand.NewPCG(seed, 0)), //nolint:gosec // Replay needs a predictable source.
		root:          newDirectory(),
		handles:       map[*handle]struct{}{},
		capacityBytes: DefaultCapacity,
	}
}

// Mount returns one process's view of the disk, which works until the next Kill
// or PowerCut. Its errors are of type *fs.PathError.
func (d *Disk) Mount() disk.FS {
	d.mu.Lock()
	defer d.mu.Unlock()
	return &mount{disk: d, era: d.era}
}

// OpenFiles counts the open files of live mounts. A held lock is one of them.
func (d *Disk) OpenFiles() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.handles)
}

// Kill is kill -9 for every existing mount: its files close, its locks end and
// its operations fail with ErrGone. What it wrote stays readable, and what it
// did not sync stays at the mercy of a later PowerCut.
func (d *Disk) Kill() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.kill()
}

// PowerCut is a Kill that also keeps or loses each unsynced change by chance.
// What remains is durable. It cancels a cut planned by CutPowerAfter.
func (d *Disk) PowerCut() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.powerCut()
}

func (d *Disk) kill() {
	d.era++
	for h := range d.handles {
		h.release()
	}
}

// fate is what one power cut does to unsynced changes. The extremes have their
// own values because chance alone would hardly ever produce them.
type fate int

const (
	loseAll fate = iota
	keepAll
	keepSome
	fateCount
)

func (d *Disk) powerCut() {
	d.kill()
	d.opsUntilCut = 0
	f := fate(d.rng.IntN(int(fateCount)))
	d.names.crash(f, d.rng)
	d.usedBytes = 0
	d.reload(d.root, f)
}

// reload replaces the cached state of a tree with what survives a power cut.
func (d *Disk) reload(n *inode, f fate) {
	n.removed = false
	if !n.isDir() {
		n.data.crash(f, d.rng)
		d.usedBytes += n.data.cached.footprint()
		return
	}
	n.entries = maps.Clone(n.durableEntries)
	for _, name := range slices.Sorted(maps.Keys(n.entries)) {
		d.reload(n.entries[name], f)
	}
}
