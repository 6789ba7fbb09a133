package storage

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/metadata"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// mark is what recovery must know about a log besides the log's own files.
type mark struct {
	// start is the log's start offset. It is synced before it takes effect.
	start int64
	// synced is an offset below which every batch was synced. It is written
	// after each sync and not synced itself, so a power cut can leave it too
	// low, but nothing can leave it too high.
	synced int64
	// epoch is that of the batches from epochOffset up to synced, whose checksums
	// do not cover it. It is unknown unless epochOffset is below synced.
	epoch       int32
	epochOffset int64
	// unsettled says that a sync failed, so bytes past synced may be in memory
	// with the kernel believing them written.
	unsettled bool
	// cutting says that the removal of what lay past synced may not be durable.
	cutting bool
	// highWatermark may be above synced. Recovery lowers it to the end that it finds.
	highWatermark int64
}

// epochs returns the part of the history that the mark vouches for.
func (m mark) epochs() epochs {
	if m.epochOffset >= m.synced {
		return nil
	}
	return epochs{{m.epoch, m.epochOffset}, {NoEpoch, m.synced}}
}

type markKey struct {
	topic     metadata.ID
	partition int32
}

func (id PartitionID) markKey() markKey { return markKey{id.TopicID, id.Partition} }

// A slot is overwritten in place, which takes no new space and, since no slot
// crosses a sector, cannot be torn:
//
//	 0 checksum   uint32  CRC-32C of the rest
//	 4 flags      uint32  bit 0: unsettled; bit 1: cutting
//	 8 topic id   16 bytes
//	24 partition  int32
//	28 epoch      int32
//	32 start      int64
//	40 synced     int64
//	48 in epoch   int64   how many offsets below synced have that epoch
//	56 committed  int64   the high watermark
//
// A free slot is all zeros.
const slotBytes = 64

type slotData = [slotBytes]byte

func encodeSlot(key markKey, m mark) (s slotData) {
	if m.unsettled {
		s[7] = 1
	}
	if m.cutting {
		s[7] |= 2
	}
	copy(s[8:], key.topic[:])
	binary.BigEndian.PutUint32(s[24:], uint32(key.partition))
	binary.BigEndian.PutUint32(s[28:], uint32(m.epoch))
	binary.BigEndian.PutUint64(s[32:], uint64(m.start))
	binary.BigEndian.PutUint64(s[40:], uint64(m.synced))
	binary.BigEndian.PutUint64(s[48:], uint64(m.synced-m.epochOffset))
	binary.BigEndian.PutUint64(s[56:], uint64(m.highWatermark))
	binary.BigEndian.PutUint32(s[:], crc32.Checksum(s[4:], castagnoli))
	return s
}

func decodeSlot(s []byte) (key markKey, m mark, ok bool) {
	key = markKey{metadata.ID(s[8:24]), int32(binary.BigEndian.Uint32(s[24:]))}
	m = mark{start: int64(binary.BigEndian.Uint64(s[32:])), synced: int64(binary.BigEndian.Uint64(s[40:])), unsettled: s[7]&1 != 0}
	m.epoch, m.epochOffset = int32(binary.BigEndian.Uint32(s[28:])), m.synced-int64(binary.BigEndian.Uint64(s[48:]))
	m.cutting, m.highWatermark = s[7]&2 != 0, int64(binary.BigEndian.Uint64(s[56:]))
	return key, m, binary.BigEndian.Uint32(s) == crc32.Checksum(s[4:], castagnoli) && m.start >= 0 && m.synced >= 0
}

// markTable is one file with a slot for each log that has been written. One
// file, rather than one a log, keeps a sync to one descriptor and a start to one read.
type markTable struct {
	file disk.File
	// incomplete is set if the file was missing, emptied or damaged, so that a log
	// without a slot may have had one.
	incomplete bool
	// version and clean are the slots of versionKey and cleanKey, or nil.
	version, clean *markSlot
	// syncing admits one sync at a time: of two, the kernel fails only the first.
	syncing gate
	syncErr error
	// unsynced is set by a write, and cleared when a sync begins.
	unsynced atomic.Bool

	mu   sync.Mutex
	free []int64
	// stale holds the slots that could not be freed. Only their own keys take them again.
	stale map[markKey]*markSlot
	size  int64
}

// markSlot is one log's place in the table.
type markSlot struct {
	table *markTable
	key   markKey
	pos   int64

	mu    sync.Mutex
	value mark
}

// openMarks returns the table, its slots, and how many slots were damaged.
func openMarks(fsys disk.FS, name string) (t *markTable, slots map[markKey]*markSlot, damaged int, err error) {
	open := fsys.Open
	data, err := disk.ReadFile(fsys, name)
	if errors.Is(err, fs.ErrNotExist) {
		open = fsys.Create
	} else if err != nil {
		return nil, nil, 0, err
	}
	t, slots = &markTable{stale: map[markKey]*markSlot{}}, map[markKey]*markSlot{}
	for ; t.size+slotBytes <= int64(len(data)); t.size += slotBytes {
		raw := data[t.size : t.size+slotBytes]
		key, value, ok := decodeSlot(raw)
		if !ok && slotData(raw) != (slotData{}) {
			damaged++
		}
		if !ok || slots[key] != nil {
			t.free = append(t.free, t.size)
			continue
		}
		slots[key] = &markSlot{table: t, key: key, pos: t.size, value: value}
	}
	// Lowest first, so that a damaged slot is soon overwritten.
	slices.Reverse(t.free)
	t.version, t.clean = slots[versionKey], slots[cleanKey]
	delete(slots, cleanKey)
	delete(slots, versionKey)
	t.incomplete = t.version == nil || damaged > 0
	if t.file, err = open(name); err != nil {
		return nil, nil, 0, err
	}
	if err := t.settle(data); err != nil {
		return nil, nil, 0, errors.Join(err, t.file.Close())
	}
	return t, slots, damaged, nil
}

// settle makes the table durable as it was read, before anything acts on it. The
// last process may have been killed before its sync, or seen that sync fail,
// after which only bytes that are written again reach the disk.
func (t *markTable) settle(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	if _, err := t.file.WriteAt(data, 0); err != nil && !disk.IsFull(err) {
		return err
	}
	// Part of a slot, left by a power cut, would look like damage once the file grew.
	if int64(len(data)) > t.size {
		if err := t.file.Truncate(t.size); err != nil {
			return err
		}
	}
	return t.sync()
}

func (t *markTable) allocate(key markKey, value mark) (*markSlot, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if old := t.stale[key]; old != nil {
		if err := t.write(old.pos, encodeSlot(key, value)); err != nil {
			return nil, err
		}
		delete(t.stale, key)
		return &markSlot{table: t, key: key, pos: old.pos, value: value}, nil
	}
	s := &markSlot{table: t, key: key, pos: t.size, value: value}
	if n := len(t.free); n > 0 {
		s.pos = t.free[n-1]
	} else if err := t.write(s.pos, slotData{}); err != nil {
		// Zeros go first, since part of a slot left by a full disk would look like damage.
		return nil, err
	}
	if err := t.write(s.pos, encodeSlot(key, value)); err != nil {
		return nil, err
	}
	if s.pos == t.size {
		t.size += slotBytes
	} else {
		t.free = t.free[:len(t.free)-1]
	}
	return s, nil
}

func (t *markTable) write(pos int64, data slotData) error {
	_, err := t.file.WriteAt(data[:], pos)
	t.unsynced.Store(true)
	return err
}

func (t *markTable) sync() error {
	t.syncing.enter()
	defer t.syncing.leave()
	if t.syncErr == nil {
		t.unsynced.Store(false)
		t.syncErr = disk.Synced(t.file.Sync())
	}
	return t.syncErr
}

func (s *markSlot) get() mark {
	if s == nil {
		return mark{}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.value
}

func (s *markSlot) update(change func(*mark)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.value
	change(&next)
	err := s.table.write(s.pos, encodeSlot(s.key, next))
	if err == nil {
		s.value = next
	}
	return err
}

// release frees the slot. The table must be synced before the key is used again.
func (s *markSlot) release() {
	t := s.table
	err := t.write(s.pos, slotData{})
	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil {
		t.free = append(t.free, s.pos)
	} else {
		t.stale[s.key] = s
	}
}
