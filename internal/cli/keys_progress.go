package cli

import (
	"context"
	"fmt"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/storage/tier/objects"
)

// visitedDisk tells of each file that is opened, and opens none once visit has failed.
type visitedDisk struct {
	disk.FS
	visit func(path string) error
}

func (d visitedDisk) Open(path string) (disk.File, error) {
	if err := d.visit(path); err != nil {
		return nil, err
	}
	return d.FS.Open(path)
}

// shownStore shows how far a listing has got. Counting first costs little beside a read of each object.
type shownStore struct {
	objects.Store
	bar *progress
}

func (s shownStore) List(ctx context.Context, prefix string, each func(name string) error) error {
	defer s.bar.clear()
	var done, total int
	if err := s.Store.List(ctx, prefix, func(string) error {
		total++
		s.bar.show(0, "found "+counted(total, "object"))
		return nil
	}); err != nil {
		return err
	}
	return s.Store.List(ctx, prefix, func(name string) error {
		done++
		s.bar.showCount(done, total, "object")
		return each(name)
	})
}

// showCount takes a total that was counted beforehand, and may have grown.
func (p *progress) showCount(done, total int, noun string) {
	total = max(done, total, 1)
	p.show(float64(done)/float64(total), fmt.Sprintf("%d of %s", done, counted(total, noun)))
}
