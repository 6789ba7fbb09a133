package runner

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/twmb/franz-go/pkg/kgo"
)

// javaMagic starts a stream of Java's serialisation.
var javaMagic = []byte{0xac, 0xed}

// fileLine is one line of the file of a standalone worker.
type fileLine struct {
	Key   json.RawMessage `json:"key"`
	Value json.RawMessage `json:"value"`
}

// openFileStore locks the file, since each write is of all of it and would undo another worker's.
func openFileStore(path string) (*store, error) {
	// The file itself is replaced with each write, and so cannot carry the lock.
	lock, err := os.OpenFile(path+".lock", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, fmt.Errorf("offset.storage.file.filename: %w", err)
	}
	var s *store
	switch err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); {
	case errors.Is(err, syscall.EWOULDBLOCK):
		err = fmt.Errorf("another worker is using %s: stop it, or name another file in offset.storage.file.filename", path)
	case err != nil:
		err = fmt.Errorf("locking %s: %w", lock.Name(), err)
	default:
		s, err = loadFileStore(path)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	s.lock = lock
	return s, nil
}

func loadFileStore(path string) (*store, error) {
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("offset.storage.file.filename: %w", err)
	}
	if bytes.HasPrefix(content, javaMagic) {
		return nil, fmt.Errorf("%s was written by a Java worker: name a new file in offset.storage.file.filename, and carry offsets over "+
			"with GET /connectors/NAME/offsets there and PATCH here", path)
	}
	s, number := &store{path: path, entries: map[storeKey]entry{}}, 0
	for text := range bytes.Lines(content) {
		if number++; len(bytes.TrimSpace(text)) == 0 {
			continue
		}
		var line fileLine
		if err = json.Unmarshal(text, &line); err == nil {
			err = s.apply(&kgo.Record{Key: line.Key, Value: line.Value})
		}
		if err != nil {
			return nil, fmt.Errorf("line %d of %s is no offset, so mend it or name another file in offset.storage.file.filename: %w", number, path, err)
		}
	}
	// A place that cannot be written should stop the start, and not the first commit.
	return s, s.writeFile(nil)
}

// writeFile changes what readers see only once the file is durable.
func (s *store) writeFile(records []*kgo.Record) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.released {
		return fs.ErrClosed
	}
	s.mu.Lock()
	next := &store{entries: maps.Clone(s.entries)}
	s.mu.Unlock()
	for _, r := range records {
		if err := next.apply(r); err != nil {
			return err
		}
	}
	var lines [][]byte
	for key, e := range next.entries {
		if e.value == nil {
			delete(next.entries, key)
			continue
		}
		lines = append(lines, fmt.Appendf(nil, `{"key":%s,"value":%s}`+"\n", e.key, e.value))
	}
	slices.SortFunc(lines, bytes.Compare)
	if err := replaceFile(s.path, bytes.Join(lines, nil)); err != nil {
		return fmt.Errorf("writing offset.storage.file.filename: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.entries = next.entries
	return nil
}

// replaceFile leaves the old content or the new, whenever the power fails.
func replaceFile(path string, content []byte) error {
	file, err := os.OpenFile(path+".tmp", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err = os.Rename(file.Name(), path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
