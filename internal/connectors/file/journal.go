package file

import (
	"bytes"
	"encoding/gob"
	"errors"
	"io"
	"os"

	"github.com/klamm-io/klamm/connect"
)

// span is the offsets of a partition that are in the file, from First to before Next.
// None has a timestamp after Newest, so a later record at such an offset is from a topic that was made anew.
type span struct{ First, Next, Newest int64 }

// journal is written before each append, and describes it. Every earlier append is synced by
// then, so the journal never claims too much. It is not synced itself: a power cut that
// leaves an older one, or none, costs duplicates only.
type journal struct {
	Inode, Start int64
	// Tail is the bytes before Start, since a new file can get the inode of an old one.
	Tail, Lines   []byte
	Before, After map[connect.TopicPartition]span
}

func (j *journal) save(p place, name string) error {
	f, _, err := p.open(name+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(gob.NewEncoder(f).Encode(j), f.Close()); err != nil {
		return err
	}
	return p.root.Rename(name+".new", name)
}

// loadJournal returns nil if there is none that can be decoded.
func loadJournal(p place, name string) (*journal, error) {
	f, _, err := p.open(name, os.O_RDONLY, 0)
	if err != nil {
		return nil, unlessMissing(err)
	}
	j := &journal{}
	if gob.NewDecoder(f).Decode(j) != nil || j.Start < int64(len(j.Tail)) {
		j = nil
	}
	return j, f.Close()
}

// finish completes the append if f ends in the middle of it, and returns what f then holds, or nil if f is another file.
func (j *journal) finish(f *os.File) (map[connect.TopicPartition]span, error) {
	want := append(bytes.Clone(j.Tail), j.Lines...)
	got := make([]byte, len(want))
	n, err := f.ReadAt(got, j.Start-int64(len(j.Tail)))
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case n == 0 || !bytes.HasPrefix(got[:n], j.Tail):
		return nil, nil
	case !bytes.HasPrefix(want, got[:n]):
		return j.Before, nil
	}
	if _, err := f.Write(want[n:]); err != nil {
		return nil, err
	}
	return j.After, f.Sync()
}
