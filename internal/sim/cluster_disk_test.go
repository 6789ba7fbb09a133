package sim_test

import (
	"path"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/sim"
)

const (
	wipeDisk faultKind = "wiped disk"
	flipBit  faultKind = "flipped bit"
)

// setTrap has a kill, a power cut or a failed sync strike at a coming disk operation.
func (m *member) setTrap(kind faultKind, after int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.trap = fault{kind: kind, after: after}
}

func (m *member) fill(room int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.cluster.inflict(fillDisk, "node %d, with room for %d bytes", m.id, room)
	m.disk.SetCapacity(m.disk.Used() + room)
	if m.full = true; m.life != nil {
		m.life.sick = true
	}
}

// mendDisk ends the disk's faults.
func (m *member) mendDisk() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.trap, m.full, m.deadDir = fault{}, false, dirFault{}
	m.disk.SetCapacity(simdisk.DefaultCapacity)
}

// wipe gives a machine that is down a new disk.
func (m *member) wipe() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.cluster.inflict(wipeDisk, "node %d", m.id)
	m.disk, m.full = simdisk.New(m.dice.Uint64()), false
}

// storedBatch is where a batch lies on a disk.
type storedBatch struct {
	path     string
	at, size int
}

// flip damages a batch on a machine that is down. It spares a batch's first
// bytes, which Kafka's format leaves out of the checksum.
func (m *member) flip() {
	const unchecked = 17
	m.mu.Lock()
	defer m.mu.Unlock()
	m.disk.SetHook(nil)
	fsys, headerBytes := m.contents()
	batches := m.cluster.storedBatches(fsys, dataDir)
	if len(batches) == 0 {
		return
	}
	b := pick(m.dice, batches...)
	at := b.at + unchecked + m.dice.IntN(b.size-unchecked)
	m.cluster.inflict(flipBit, "node %d, byte %d of %s", m.id, at, b.path)
	if err := m.disk.FlipBit(b.path, headerBytes+int64(at), m.dice.UintN(8)); err != nil {
		m.cluster.clients.stuck("flipping a bit: %v", err)
	}
}

// storedBatches lists the batches in the segments under a directory, as far as they can be read.
func (c *cluster) storedBatches(fs disk.FS, dir string) (batches []storedBatch) {
	entries, _ := fs.ReadDir(dir) // A new disk has no directory.
	for _, e := range entries {
		name := path.Join(dir, e.Name)
		if e.IsDir && slices.ContainsFunc(c.watched, func(p sim.Partition) bool { return strings.HasPrefix(e.Name, p.Topic) }) {
			batches = append(batches, c.storedBatches(fs, name)...)
		}
		if !strings.HasSuffix(name, ".log") {
			continue
		}
		segment, _ := disk.ReadFile(fs, name) // An unreadable segment offers nothing to damage.
		for at := 0; ; {
			b, err := record.ParseHeader(segment[at:])
			if err != nil || b.Size() > len(segment)-at {
				break
			}
			batches = append(batches, storedBatch{name, at, b.Size()})
			at += b.Size()
		}
	}
	return batches
}
