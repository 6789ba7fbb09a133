package file

import (
	"errors"
	"fmt"
	"hash/crc64"
	"io"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/connect"
)

const (
	headBytes = 1024
	tailBytes = 64
)

var crcTable = crc64.MakeTable(crc64.ECMA)

// mark is a place in a file, with what it takes to know that file again.
type mark struct {
	position, inode int64
	// fingerprint is empty if the offset is from Kafka's connector or from a user.
	fingerprint string
}

func (m mark) fields() connect.Fields {
	return connect.Fields{"position": connect.Int64(m.position), "inode": connect.String(strconv.FormatInt(m.inode, 10)), "fingerprint": connect.String(m.fingerprint)}
}

func parseMark(offset connect.Fields) (mark, error) {
	position, ok := offset["position"].(connect.Int64)
	if !ok || position < 0 {
		return mark{}, errors.New(`an offset must have "position", a whole number of bytes that is not negative`)
	}
	m := mark{position: int64(position)}
	// A fingerprint names its position, so that one left beside an edited position is not taken for a rotation.
	if text, _ := offset["fingerprint"].(connect.String); strings.HasPrefix(string(text), fmt.Sprint(position, ":")) {
		number, _ := offset["inode"].(connect.String)
		m.inode, _ = strconv.ParseInt(string(number), 10, 64)
		m.fingerprint = string(text)
	}
	return m, nil
}

func checkOffset(_ connect.Config, p connect.Position) error {
	if p.Offset == nil {
		return nil
	}
	if _, ok := p.Partition["filename"].(connect.String); !ok {
		return errors.New(`a partition must have "filename", the value of the setting file`)
	}
	_, err := parseMark(p.Offset)
	return err
}

// digest sums up what has been read of a file: its start, and the bytes just before the position.
type digest struct {
	position int64
	head     uint64
	tail     []byte
}

func (d *digest) advance(b []byte) {
	if d.position < headBytes {
		d.head = crc64.Update(d.head, crcTable, b[:min(int64(len(b)), headBytes-d.position)])
	}
	d.position += int64(len(b))
	d.tail = append(d.tail, b[max(0, len(b)-tailBytes):]...)
	d.tail = d.tail[max(0, len(d.tail)-tailBytes):]
}

func (d *digest) String() string {
	return fmt.Sprintf("%d:%016x", d.position, crc64.Update(d.head, crcTable, d.tail))
}

// in returns the digest of f at the mark, or nil if f is too short or has other bytes there.
func (m mark) in(f io.ReaderAt) (*digest, error) {
	head, tail := make([]byte, min(m.position, headBytes)), make([]byte, min(m.position, tailBytes))
	_, err := f.ReadAt(head, 0)
	if err == nil {
		_, err = f.ReadAt(tail, m.position-int64(len(tail)))
	}
	d := &digest{m.position, crc64.Checksum(head, crcTable), tail}
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case err != nil || m.fingerprint != "" && m.fingerprint != d.String():
		return nil, nil
	}
	return d, nil
}
