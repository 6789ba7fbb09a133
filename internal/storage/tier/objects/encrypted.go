package objects

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"github.com/klamm-io/klamm/internal/disk/crypt"
)

// EncryptedSuffix ends the stored name of an encrypted object. Since the name tells,
// no bytes are ever taken for the other kind, and a plain object costs no extra request.
const EncryptedSuffix = ".enc"

const maxEnvelopes = 4096

// Encrypted is a Store that encrypts what it puts, if it has keys. It also reads plain
// objects, since a cluster is encrypted a node at a time. For an object whose key it
// lacks, both Get and Stat fail with crypt.ErrKey.
type Encrypted struct {
	inner   Store
	ring    func() *crypt.Ring
	buffers sync.Pool

	mu sync.Mutex
	// envelopes has nil for a plain object.
	envelopes map[string]*envelope
}

// Encrypt takes a function that returns the current keys, or nil for a node without any.
func Encrypt(inner Store, ring func() *crypt.Ring) *Encrypted {
	return &Encrypted{inner: inner, ring: ring, envelopes: map[string]*envelope{}}
}

// Put implements Store.
func (s *Encrypted) Put(ctx context.Context, name string, body io.ReaderAt, size int64) error {
	if err := CheckName(name); err != nil {
		return err
	}
	if s.ring == nil {
		return s.inner.Put(ctx, name, body, size)
	}
	defer s.forget(name)
	sealer := newSealer(s.ring(), name, body, size)
	return s.inner.Put(ctx, name+EncryptedSuffix, sealer, sealer.storedSize())
}

// Get implements Store.
func (s *Encrypted) Get(ctx context.Context, name string, offset int64, dst []byte) error {
	if len(dst) == 0 {
		return nil
	}
	return s.use(ctx, name, func(e *envelope) error {
		if e == nil {
			return s.inner.Get(ctx, name, offset, dst)
		}
		if offset < 0 || offset > e.size-int64(len(dst)) {
			return RangeError(name, offset, len(dst))
		}
		buffer, _ := s.buffers.Get().(*[]byte)
		if buffer == nil {
			buffer = new([]byte)
		}
		defer s.buffers.Put(buffer)
		from, to := e.span(offset, len(dst))
		*buffer = slices.Grow((*buffer)[:0], int(to-from))[:to-from]
		if err := s.inner.Get(ctx, name+EncryptedSuffix, from, *buffer); err != nil {
			return err
		}
		if e.unseal(dst, *buffer, offset) != nil {
			return damaged(name, fmt.Sprintf("the %d bytes at %d do not decrypt", len(dst), offset))
		}
		return nil
	})
}

// Stat implements Store. It always asks the store.
func (s *Encrypted) Stat(ctx context.Context, name string) (size int64, err error) {
	err = s.use(ctx, name, func(e *envelope) (err error) {
		if e == nil {
			size, err = s.inner.Stat(ctx, name)
			return err
		}
		stored, err := s.inner.Stat(ctx, name+EncryptedSuffix)
		if err == nil && stored != e.storedSize() {
			return damaged(name, fmt.Sprintf("it has %d bytes, and was put with %d", stored, e.storedSize()))
		}
		size = e.size
		return err
	})
	return size, err
}

// use calls read with the envelope of an object, or nil to try it as a plain one.
func (s *Encrypted) use(ctx context.Context, name string, read func(*envelope) error) error {
	if s.ring == nil {
		err := read(nil)
		if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if _, statErr := s.inner.Stat(ctx, name+EncryptedSuffix); statErr == nil {
			return fmt.Errorf("object %s: %w: it is encrypted, and this node has no klamm.encryption.keys.file", name, crypt.ErrKey)
		} else if !errors.Is(statErr, fs.ErrNotExist) {
			return statErr
		}
		return err
	}
	s.mu.Lock()
	e, known := s.envelopes[name]
	s.mu.Unlock()
	if !known {
		h, err := readHeader(ctx, s.inner, name)
		if err == nil {
			e, err = h.open(s.ring(), name)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	err := read(e)
	if err != nil {
		s.forget(name)
	} else if !known {
		s.remember(name, e)
	}
	return err
}

func readHeader(ctx context.Context, stored Store, name string) (*header, error) {
	h := new(header)
	if err := stored.Get(ctx, name+EncryptedSuffix, 0, h[:]); err != nil {
		return nil, err
	}
	if !h.isSound() {
		return nil, damaged(name, "its header fails its checksum")
	}
	return h, nil
}

func (s *Encrypted) remember(name string, e *envelope) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for other := range s.envelopes {
		if len(s.envelopes) < maxEnvelopes {
			break
		}
		delete(s.envelopes, other)
	}
	s.envelopes[name] = e
}

func (s *Encrypted) forget(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.envelopes, name)
}

// Delete implements Store. It needs no key.
func (s *Encrypted) Delete(ctx context.Context, names ...string) error {
	both := make([]string, 0, 2*len(names))
	for _, name := range names {
		s.forget(name)
		both = append(both, name, name+EncryptedSuffix)
	}
	return s.inner.Delete(ctx, both...)
}

// List implements Store.
func (s *Encrypted) List(ctx context.Context, prefix string, each func(name string) error) error {
	return s.inner.List(ctx, prefix, func(name string) error {
		if name = strings.TrimSuffix(name, EncryptedSuffix); strings.HasPrefix(name, prefix) {
			return each(name)
		}
		return nil
	})
}

// SurveyKeys counts the objects under each master key, in a store that does not
// decrypt. It takes no key, and reads the header of every encrypted object.
func SurveyKeys(ctx context.Context, stored Store) (map[string]int, error) {
	counts := map[string]int{}
	return counts, stored.List(ctx, "", func(name string) error {
		name, encrypted := strings.CutSuffix(name, EncryptedSuffix)
		if !encrypted {
			return nil
		}
		h, err := readHeader(ctx, stored, name)
		if err == nil {
			counts[h.keyName()]++
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	})
}
