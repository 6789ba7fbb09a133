package simdisk

import (
	"io"
	"io/fs"
	"syscall"
	"time"
)

// maxFileBytes is ext4's limit. It also keeps sums of sizes from overflowing.
const maxFileBytes = 1 << 44

// handle is an open file.
type handle struct {
	mount  *mount
	node   *inode
	path   string
	closed bool
}

func (h *handle) run(op Op, s steps) error {
	op.Path = h.path
	s.usable = func() error {
		switch {
		case h.closed:
			return fs.ErrClosed
		case op.Offset < 0:
			return syscall.EINVAL
		case op.Kind.Mutates() && op.Offset > maxFileBytes-int64(op.Len):
			return syscall.EFBIG
		}
		return nil
	}
	return h.mount.run(op, s)
}

func (h *handle) ReadAt(p []byte, offset int64) (n int, err error) {
	err = h.run(Op{Kind: OpRead, Offset: offset, Len: len(p)}, steps{apply: func() error {
		n = h.node.data.cached.read(p, offset)
		return nil
	}})
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (h *handle) WriteAt(p []byte, offset int64) (n int, err error) {
	err = h.run(Op{Kind: OpWrite, Offset: offset, Len: len(p)}, steps{
		apply: func() error {
			if n = h.store(p, offset); n < len(p) {
				return syscall.ENOSPC
			}
			return nil
		},
		fail: func() {
			if len(p) > 0 {
				n = h.store(p[:h.mount.disk.rng.IntN(len(p))], offset)
			}
		},
	})
	return n, err
}

// store writes as much of p as fits on the disk.
func (h *handle) store(p []byte, offset int64) int {
	d, data := h.mount.disk, h.node.data
	end := min(offset+int64(len(p)), d.sizeLimit(h.node))
	if end <= offset {
		return 0
	}
	d.setExtent(h.node, extent{size: max(data.cached.size, end), reserved: data.cached.reserved})
	data.write(p[:end-offset], offset)
	h.node.modTime = time.Now()
	return int(end - offset)
}

func (h *handle) Sync() error {
	data := h.node.data
	var covered uint64
	return h.run(Op{Kind: OpSync}, steps{
		begin: func() { covered = data.seq },
		apply: func() error {
			data.sync(covered)
			return nil
		},
		fail: func() { data.failSync(covered) },
	})
}

func (h *handle) Truncate(size int64) error {
	return h.run(Op{Kind: OpTruncate, Offset: size}, steps{apply: func() error {
		h.truncate(size)
		return nil
	}})
}

func (h *handle) truncate(size int64) {
	h.mount.disk.setExtent(h.node, extent{size: size})
	h.node.modTime = time.Now()
}

func (h *handle) Reserve(size int64) error {
	return h.run(Op{Kind: OpReserve, Offset: size}, steps{apply: func() error {
		d, e := h.mount.disk, h.node.data.cached.extent
		if size > d.sizeLimit(h.node) {
			return syscall.ENOSPC
		}
		e.reserved = max(e.reserved, size)
		d.setExtent(h.node, e)
		return nil
	}})
}

func (h *handle) Close() error {
	return h.run(Op{Kind: OpClose}, steps{
		apply: func() error {
			h.release()
			return nil
		},
		fail: h.release,
	})
}

func (h *handle) release() {
	h.closed = true
	h.node.openers--
	if h.node.locker == h {
		h.node.locker = nil
	}
	delete(h.mount.disk.handles, h)
	h.mount.disk.reclaim(h.node)
}
