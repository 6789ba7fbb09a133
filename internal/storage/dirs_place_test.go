package storage

import (
	"math/rand/v2"
	"testing"

	"github.com/klamm-io/klamm/internal/disk"
)

// volumes gives each directory the free space of a terabyte disk of its own.
type volumes struct {
	disk.FS
	freeGiB map[string]int64
}

func (v volumes) Usage(path string) (disk.Usage, error) {
	return disk.Usage{TotalBytes: 1 << 40, FreeBytes: v.freeGiB[path] << 30}, nil
}

func TestABurstOfLogsIsSharedByFreeSpace(t *testing.T) {
	simulate(t, 1, func(n *node) {
		cfg := n.config()
		cfg.FS = volumes{cfg.FS, map[string]int64{"/a": 100, "/b": 300, "/nearly-full": 10}}
		dirs, err := OpenDirs(cfg, []string{"/a", "/b", "/nearly-full"})
		must(n.t, err)
		defer dirs.Abandon()
		must(n.t, dirs.Claim(Identity{ClusterID: "c"}, rand.NewChaCha8([32]byte{})))
		counts := map[string]int{}
		for i := range byte(100) {
			counts[dirs.NewLog(n.spec(partition("t", i)), nil).Dir().Path()]++
		}
		equal(n.t, "logs", [3]int{counts["/a"], counts["/b"], counts["/nearly-full"]}, [3]int{25, 75, 0})
	})
}
