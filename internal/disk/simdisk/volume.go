package simdisk

import "github.com/klamm-io/klamm/internal/disk"

func (m *mount) SyncVolume(name string) (disk.Syncer, error) {
	d := m.disk
	var names uint64
	edits := map[*contents]uint64{}
	err := m.run(Op{Kind: OpSyncVolume, Path: name}, steps{
		begin: func() {
			names = d.names.seq
			d.root.eachFile(func(data *contents) { edits[data] = data.seq })
		},
		apply: func() error {
			for data, covered := range edits {
				data.sync(covered)
			}
			d.names.syncWhere(func(c *nameChange) bool { return c.seq <= names })
			return nil
		},
		fail: func() {
			for data, covered := range edits {
				data.failSync(covered)
			}
		},
	})
	if err != nil {
		return nil, disk.Synced(err)
	}
	return syncedVolume{}, nil
}

func (n *inode) eachFile(visit func(*contents)) {
	if !n.isDir() {
		visit(n.data)
	}
	for _, child := range n.entries {
		child.eachFile(visit)
	}
}

// syncedVolume makes nothing more durable, so a caller that counts on it for a later write loses that.
type syncedVolume struct{}

func (syncedVolume) Sync(file disk.File) error {
	h, ok := file.(*handle)
	if !ok {
		return file.Sync()
	}
	return h.run(Op{Kind: OpConfirm}, steps{apply: func() error { return nil }})
}

func (syncedVolume) SyncDir(string) error { return nil }
