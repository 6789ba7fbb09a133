package simdisk

// DefaultCapacity is the size in bytes of a new disk.
const DefaultCapacity int64 = 1 << 40

// SetCapacity resizes the disk. A write that would grow past it stores what
// fits and fails with ENOSPC. Nothing is lost if more is already in use, and
// overwrites and writes into reserved space still succeed.
func (d *Disk) SetCapacity(bytes int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.capacityBytes = bytes
}

// Used returns the bytes that files hold or have reserved, including removed
// files that are still open.
func (d *Disk) Used() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.usedBytes
}

func (d *Disk) freeBytes() int64 { return max(0, d.capacityBytes-d.usedBytes) }

// sizeLimit is how far the free space lets a file grow.
func (d *Disk) sizeLimit(n *inode) int64 { return n.data.cached.footprint() + d.freeBytes() }

// setExtent changes a file's size and reservation, and accounts for the space.
func (d *Disk) setExtent(n *inode, e extent) {
	d.usedBytes += e.footprint() - n.data.cached.footprint()
	n.data.resize(e)
}

// reclaim frees the space of a file that has just lost a name or an opener, if
// that was the last way to reach it. The contents stay, because a power cut may
// bring the name back.
func (d *Disk) reclaim(n *inode) {
	if !n.isDir() && n.removed && n.openers == 0 {
		d.usedBytes -= n.data.cached.footprint()
	}
}
