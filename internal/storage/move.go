package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"sync/atomic"

	"github.com/klamm-io/klamm/internal/disk"
)

const (
	// A move switches once no more than its slack is left to copy. That starts
	// small, to keep the pause short, and grows while the writers keep ahead.
	firstMoveSlack = 1 << 20
	lastMoveSlack  = 64 << 20
)

var errNoRoom = errors.New("the destination has too little free space")

// Mover is what a move needs of the log's owner.
type Mover interface {
	// Charge counts bytes that were copied, and Wait returns once more may be.
	Charge(bytes int)
	Wait(context.Context) error
	// Exclude calls work while the log is not cut. Once work calls pause, and until it returns, nothing is appended.
	Exclude(work func(pause func()))
}

// Move takes a log to another directory while it is in use. The Log stays the
// same object, so all that it knows stays with it, and only its files change.
//
// Each step is durable before the next:
//
//  1. The destination has a whole copy under a staging name, and its mark.
//  2. The source gets an empty file, the note, which names the copy. From here on the copy is the replica.
//  3. The copy takes the partition's name. Only now do appends go on.
//  4. The source's directory goes to the trash, its mark is freed, and the note is removed.
//
// A start finishes a move that has a note, and undoes any other.
type Move struct {
	log      *Log
	from, to *Dir
	name     moveName
	// copies has the files of the staging directory by name, as of the log's count of cuts.
	copies map[string]*copied
	cuts   uint64
	// cutFiles has handles on the source's .cut files.
	cutFiles map[string]*disk.Handle
	buffer   []byte
	mark     *markSlot
	// noted is set while the source may have a note, and the copy must therefore stay.
	noted bool

	bytes, reached atomic.Int64
}

// Dir returns the directory that the log is in.
func (l *Log) Dir() *Dir { return l.home.Load() }

// NewMove prepares a move, of which a log may run one at a time. Both directories must have been claimed.
func (l *Log) NewMove(to *Dir) *Move {
	return &Move{log: l, to: to, copies: map[string]*copied{}, cutFiles: map[string]*disk.Handle{}}
}

// Progress returns the size of the copy, and by about how many offsets it lags.
func (m *Move) Progress() (bytes, lag int64) {
	offsets := m.log.Offsets()
	return m.bytes.Load(), max(offsets.End-max(m.reached.Load(), offsets.Start), 0)
}

// Run carries the move out, and must have returned before the log is deleted or closed.
// The log is not cleaned meanwhile. After an error it is where it was, unless
// the destination failed at the very end: Dir tells.
func (m *Move) Run(ctx context.Context, owner Mover) error {
	l := m.log
	if m.from = l.Dir(); m.from == m.to {
		return nil
	}
	l.stopCleaning()
	defer l.resumeCleaning()
	defer m.tidy()
	if err := m.begin(); err != nil {
		return err
	}
	for slack := int64(firstMoveSlack); ; slack = min(2*slack, lastMoveSlack) {
		err := m.catchUp(func(bytes int) error {
			owner.Charge(bytes)
			return cmp.Or(owner.Wait(ctx), ctx.Err(), m.checkRoom(0))
		})
		if err != nil {
			return err
		}
		var done bool
		owner.Exclude(func(pause func()) {
			if err = ctx.Err(); err == nil {
				done, err = m.trySwitch(slack, owner, pause)
			}
		})
		if l.Dir() == m.to {
			l.notify()
		}
		if err != nil {
			return err
		}
		if done {
			m.clearSource()
			return nil
		}
	}
}

func (m *Move) staging() string { return filepath.Join(m.to.path, m.name.staging()) }

func (m *Move) begin() error {
	m.name = moveName{key: m.log.id.markKey(), token: rand.Uint64(), from: m.from.identity.DirectoryID, to: m.to.identity.DirectoryID}
	if err := cmp.Or(m.from.Err(), m.to.Err(), m.checkRoom(m.log.SizeBytes())); err != nil {
		return err
	}
	m.buffer = make([]byte, moveChunkBytes)
	if err := m.to.fs.Mkdir(m.staging()); err != nil {
		return m.fault(err)
	}
	return cmp.Or(m.put(topicIDName, encodeTopicID(m.log.id.TopicID)), m.to.syncNames())
}

// checkRoom keeps a move from filling the disk under the logs that are there already.
func (m *Move) checkRoom(bytes int64) error {
	if usage, err := m.to.Usage(); err == nil && usage.FreeBytes-bytes < usage.TotalBytes/100+minFreeBytes {
		m.to.trash.empty()
		return fmt.Errorf("%w: %s has %d bytes", errNoRoom, m.to.path, usage.FreeBytes)
	}
	return nil
}

// fault takes note of a failure in the destination.
func (m *Move) fault(err error) error {
	if errors.Is(err, disk.ErrWorn) {
		return err
	}
	return m.to.fault(err)
}

// tidy removes what a move that has failed leaves in the destination.
func (m *Move) tidy() {
	for _, c := range m.copies {
		c.file.Retire()
	}
	for _, file := range m.cutFiles {
		file.Retire()
	}
	m.copies, m.buffer = nil, nil
	if m.noted {
		return
	}
	if m.mark != nil {
		m.mark.release()
		_ = m.to.fault(m.to.marks.sync()) // The directory reports its own failure.
	}
	// The mark must not outlast the copy, or a start would look for the log here.
	if m.to.Err() == nil {
		_ = m.to.fs.RemoveAll(m.staging()) // The next start removes a leftover.
	}
}

func (l *Log) resumeCleaning() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.compaction.stopped, l.compaction.soon = l.closed, false
	l.reviewSoon()
}
