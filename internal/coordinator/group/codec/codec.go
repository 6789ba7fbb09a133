// Package codec reads and writes the parts that the records of consumer, streams
// and share groups have in common. The forms are Kafka's: a key is its
// version, its group and perhaps a name, and a value is its version and then a
// structure in the flexible encoding.
package codec

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
)

const (
	valueVersion = 0
	// NoTags ends a structure that has no tagged fields.
	NoTags = 0
)

// Key returns a key that ends with the group, or goes on with a name.
func Key(version int16, group, name string, hasName bool) []byte {
	key := kbin.AppendString(kbin.AppendInt16(make([]byte, 0, 6+len(group)+len(name)), version), group)
	if hasName {
		key = kbin.AppendString(key, name)
	}
	return key
}

// NewValue begins a value.
func NewValue() []byte { return kbin.AppendInt16(make([]byte, 0, 128), valueVersion) }

// AppendTags ends a structure with fields whose tags count from 0.
func AppendTags(dst []byte, fields ...[]byte) []byte {
	dst = kbin.AppendUvarint(dst, uint32(len(fields)))
	for tag, field := range fields {
		dst = append(kbin.AppendUvarint(kbin.AppendUvarint(dst, uint32(tag)), uint32(len(field))), field...)
	}
	return dst
}

// AppendList appends an array.
func AppendList[T any](dst []byte, items []T, appendItem func([]byte, T) []byte) []byte {
	dst = kbin.AppendCompactArrayLen(dst, len(items))
	for _, item := range items {
		dst = appendItem(dst, item)
	}
	return dst
}

// AppendTexts appends an array of strings.
func AppendTexts(dst []byte, texts []string) []byte {
	return AppendList(dst, texts, kbin.AppendCompactString)
}

// AppendNumbers appends an array of 32-bit numbers.
func AppendNumbers(dst []byte, numbers []int32) []byte {
	return AppendList(dst, numbers, kbin.AppendInt32)
}

// AppendMillis appends a duration in 32 bits.
func AppendMillis(dst []byte, d time.Duration) []byte {
	return kbin.AppendInt32(dst, int32(d.Milliseconds()))
}

// Epoch returns a value of an epoch and a tagged number, such as a hash or a time.
func Epoch(number int32, extra int64) []byte {
	out := kbin.AppendInt32(NewValue(), number)
	if extra == 0 {
		return append(out, NoTags)
	}
	return AppendTags(out, kbin.AppendInt64(nil, extra))
}

// OrNil makes null of an empty text.
func OrNil(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// OrEmpty makes an empty text of null.
func OrEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}

// Millis returns a number of milliseconds as a duration.
func Millis(ms int32) time.Duration { return time.Duration(ms) * time.Millisecond }

// Reader allocates only for what it has read, whatever a length says. After a fault it gives zeros, and is not Ok.
type Reader struct{ kbin.Reader }

// Parse hands a record to read: the name in rest, which follows the group in its key, and its value, or nil for a tombstone.
func Parse(version int16, group string, hasName bool, rest, value []byte, read func(name string, in *Reader)) error {
	key, name := kbin.Reader{Src: rest}, ""
	if hasName {
		name = key.String()
	}
	if !key.Ok() {
		return fmt.Errorf("a key of version %d of group %s is cut short", version, group)
	}
	var in *Reader
	if value != nil {
		in = &Reader{kbin.Reader{Src: value}}
		if v := in.Int16(); v != valueVersion {
			return fmt.Errorf("a value for a key of version %d of group %s has the unknown version %d", version, group, v)
		}
	}
	if read(name, in); in != nil && !in.Ok() {
		return fmt.Errorf("a value for a key of version %d of group %s is malformed", version, group)
	}
	return nil
}

// Fail marks the value as malformed.
func (r *Reader) Fail() { r.Span(-1) }

// Each calls read for each element of an array.
func (r *Reader) Each(read func()) { r.Repeat(r.CompactArrayLen(), read) }

// Repeat calls read so many times, or until a fault.
func (r *Reader) Repeat(count int32, read func()) {
	for ; count > 0 && r.Ok(); count-- {
		read()
	}
}

// List reads an array.
func List[T any](r *Reader, read func() T) (out []T) {
	r.Each(func() { out = append(out, read()) })
	return out
}

// Tags ends a structure. It hands each tagged field to the reader at that position, and skips the others.
func (r *Reader) Tags(readers ...func(*Reader)) {
	for count := r.Uvarint(); count > 0 && r.Ok(); count-- {
		tag := r.Uvarint()
		if field := r.Span(int(r.Uvarint())); int64(tag) < int64(len(readers)) {
			in := Reader{kbin.Reader{Src: field}}
			if readers[tag](&in); !in.Ok() {
				r.Fail()
			}
		}
	}
}

// Texts reads an array of strings.
func (r *Reader) Texts() []string { return List(r, r.CompactString) }

// Numbers reads an array of 32-bit numbers.
func (r *Reader) Numbers() []int32 { return List(r, r.Int32) }

// Epoch reads what the function Epoch has written.
func (r *Reader) Epoch() (number int32, extra int64) {
	number = r.Int32()
	r.Tags(func(field *Reader) { extra = field.Int64() })
	return number, extra
}
