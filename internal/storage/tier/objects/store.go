// Package objects holds the stores that tiered segments go to: a directory, and a
// wrapper that encrypts. Package s3 has the one for buckets.
//
// An object is written once, whole, and never changed. A name is a path of
// non-empty parts joined by slashes, of at most maxNameBytes.
package objects

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"strings"
)

// maxNameBytes bounds the name of an object. It leaves room for a bucket's prefix.
const maxNameBytes = 512

// Store is a flat set of named objects. It is safe for concurrent use.
//
// An error matches fs.ErrNotExist only if the store answered that it has no such
// object. After any other error, a Put or Delete may yet take effect.
type Store interface {
	// Put stores the first size bytes of body, all or nothing, and durably. It may
	// read them more than once, and from several goroutines, but not after it returns.
	Put(ctx context.Context, name string, body io.ReaderAt, size int64) error
	// Get fills dst from an offset. If the object ends before dst is full, the error
	// matches io.ErrUnexpectedEOF. With an empty dst, it does nothing.
	Get(ctx context.Context, name string, offset int64, dst []byte) error
	// Stat returns the size that the object was put with.
	Stat(ctx context.Context, name string) (size int64, err error)
	// Delete removes objects. That one is missing is no error.
	Delete(ctx context.Context, names ...string) error
	// List calls each with every name that starts with prefix, in no set order, until
	// it returns an error. each may call the store.
	List(ctx context.Context, prefix string, each func(name string) error) error
}

// CheckName returns an error for a name that not every store could hold.
func CheckName(name string) error {
	if len(name) > maxNameBytes || !fs.ValidPath(name) || strings.Contains("/"+name, "/.") {
		return fmt.Errorf("%.80q is not the name of an object: %w", name, fs.ErrInvalid)
	}
	return nil
}

// RangeError is the error for a Get that reaches outside its object.
func RangeError(name string, offset int64, length int) error {
	return fmt.Errorf("object %s does not have %d bytes at %d: %w", name, length, offset, io.ErrUnexpectedEOF)
}
