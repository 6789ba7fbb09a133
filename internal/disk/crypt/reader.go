package crypt

import "io"

// KeyName returns the master key that a stored file names, or "" if it is not encrypted.
func KeyName(stored io.ReaderAt) (string, error) {
	var im image
	if err := im.read(stored); err != nil || len(im.records()) == 0 {
		return "", err
	}
	return im.records()[0].keyName(), nil
}

// NewReader returns the contents of a stored file of a given size, for those who may not write to it.
func NewReader(stored io.ReaderAt, size int64, ring *Ring) (*io.SectionReader, error) {
	h, err := readHeader(stored, ring)
	if err != nil {
		return nil, err
	}
	return io.NewSectionReader(reader{stored, h}, 0, max(size-HeaderBytes, 0)), nil
}

type reader struct {
	stored io.ReaderAt
	header *header
}

func (r reader) ReadAt(p []byte, pos int64) (int, error) {
	n, err := r.stored.ReadAt(p, HeaderBytes+pos)
	r.header.apply(p[:n], p[:n], pos)
	return n, err
}
