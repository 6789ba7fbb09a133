package api

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/twmb/franz-go/pkg/kbin"
)

const (
	// maxElements bounds the array elements of one request.
	maxElements = maxWeightBytes / elementBytes
	// maxStringBytes is the protocol's limit, which flexible versions could otherwise encode their way past.
	maxStringBytes = math.MaxInt16
	// stringCopies is how often a string may be in memory: decoded, quoted in a message, and encoded again with both.
	stringCopies = 4
)

var (
	errTruncated  = errors.New("it ends too soon")
	errBadVarint  = errors.New("it has a length that is cut off or too large")
	errLongString = errors.New("it has a string of over 32767 bytes")
	errTooHeavy   = errors.New("it has too many elements; split it")
)

// A layout says just enough about a request's fields to count its elements
// without decoding it. A test holds each against the decoder.
type layout []field

type field struct {
	kind fieldKind
	// size is that of a fixed field.
	size        int
	first, last int16 // The versions that have the field.
	// inner is the fields of a struct or of an array's elements.
	inner layout
	// answerBytes is what an array's element takes to answer, beyond elementBytes.
	answerBytes int64
}

type fieldKind uint8

const (
	kindFixed fieldKind = iota
	kindString
	kindBytes
	kindStructs
	kindValues
	kindOptional
)

func newField(kind fieldKind, size int, inner layout) field {
	return field{kind: kind, size: size, last: math.MaxInt16, inner: inner}
}

func fixed(size int) field { return newField(kindFixed, size, nil) }
func text() field          { return newField(kindString, 0, nil) }
func blob() field          { return newField(kindBytes, 0, nil) }

// structs is an array whose elements end with tagged fields, and values one whose elements do not.
func structs(fields ...field) field { return newField(kindStructs, 0, fields) }
func values(of field) field         { return newField(kindValues, 0, layout{of}) }

// optional is a struct that may be null.
func optional(fields ...field) field { return newField(kindOptional, 0, fields) }

func (f field) from(version int16) field {
	f.first = version
	return f
}

func (f field) until(version int16) field {
	f.last = version
	return f
}

func (f field) answeredIn(bytes int64) field {
	f.answerBytes = bytes
	return f
}

// walker steps over a request. It stops at the first length that the bytes or the limits cannot hold.
type walker struct {
	rest     []byte
	version  int16
	flexible bool
	elements int64
	// extraBytes is the memory that strings and large answers take.
	extraBytes int64
	err        error
}

// weight estimates the memory that answering takes. Only elements are limited:
// a request that is heavy for other reasons takes the largest share of the budget.
func (w *walker) weight() int64 { return min(w.elements*elementBytes+w.extraBytes, maxWeightBytes) }

func (w *walker) fail(err error) {
	if w.rest = nil; w.err == nil {
		w.err = err
	}
}

func (w *walker) count(elements int64) {
	if w.elements += elements; w.elements > maxElements {
		w.fail(errTooHeavy)
	}
}

func (w *walker) fields(l layout) {
	for i := range l {
		if f := &l[i]; f.first <= w.version && w.version <= f.last {
			w.field(f)
		}
	}
	w.tags()
}

func (w *walker) field(f *field) {
	switch f.kind {
	case kindFixed:
		w.take(int64(f.size))
	case kindString:
		size := w.length(2)
		if w.take(size); size > maxStringBytes {
			w.fail(errLongString)
		}
		w.extraBytes += size * stringCopies
	case kindBytes:
		w.take(w.length(4))
	case kindOptional:
		if present := w.take(1); len(present) == 1 && int8(present[0]) != -1 {
			w.fields(f.inner)
		}
	case kindStructs, kindValues:
		count := w.length(4)
		w.extraBytes += count * f.answerBytes
		for w.count(count); count > 0 && w.err == nil; count-- {
			if f.kind == kindStructs {
				w.fields(f.inner)
			} else {
				w.field(&f.inner[0])
			}
		}
	}
}

// tags steps over tagged fields, which the decoder keeps in maps, nested ones too.
func (w *walker) tags() {
	const elementsPerTag, bytesPerElement = 2, 8
	if !w.flexible {
		return
	}
	for count := w.uvarint(); count > 0 && w.err == nil; count-- {
		w.uvarint()
		w.count(elementsPerTag + int64(len(w.take(w.uvarint())))/bytesPerElement)
	}
}

// length reads a length that has size bytes in versions that are not flexible. Null is zero.
func (w *walker) length(size int64) int64 {
	if w.flexible {
		return max(w.uvarint()-1, 0)
	}
	switch raw := w.take(size); len(raw) {
	case 2:
		return max(int64(int16(binary.BigEndian.Uint16(raw))), 0)
	case 4:
		return max(int64(int32(binary.BigEndian.Uint32(raw))), 0)
	}
	return 0
}

func (w *walker) uvarint() int64 {
	value, n := kbin.Uvarint(w.rest)
	if n <= 0 || value > math.MaxInt32 {
		w.fail(errBadVarint)
		return 0
	}
	w.rest = w.rest[n:]
	return int64(value)
}

func (w *walker) take(n int64) []byte {
	if n > int64(len(w.rest)) {
		w.fail(errTruncated)
		return nil
	}
	taken := w.rest[:n]
	w.rest = w.rest[n:]
	return taken
}
