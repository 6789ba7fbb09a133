package storage

import (
	"math"
	"testing"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
)

func TestAReaderThatKeepsUpSearchesNoFile(t *testing.T) {
	simulate(t, 1, func(n *node) {
		n.start()
		n.fill(2)
		var reads int
		n.sim.SetHook(func(op simdisk.Op) error {
			if op.Kind == simdisk.OpRead {
				reads++
			}
			return nil
		})
		read := func(offset, limit int64, maxBytes int) [2]int64 {
			found, err := n.log.Read(ReadRequest{Offset: offset, Limit: limit, MaxBytes: maxBytes})
			must(t, err)
			defer found.Span.Close()
			return [2]int64{int64(found.Span.Len() / plainBytes), found.Next}
		}
		equal(t, "at the end", read(2, math.MaxInt64, 1<<20), [2]int64{0, 2})
		n.fill(2)
		equal(t, "one reader", read(2, math.MaxInt64, 1<<20), [2]int64{2, 4})
		n.fill(1)
		equal(t, "a slower one", read(2, 5, 1<<20), [2]int64{3, 5})
		equal(t, "the first again", read(4, 5, 1<<20), [2]int64{1, 5})
		equal(t, "reads of the file", reads, 0)

		equal(t, "up to a limit", read(2, 4, 1<<20), [2]int64{2, 4})
		equal(t, "up to a size", read(2, 5, plainBytes), [2]int64{1, 3})
		n.sim.SetHook(nil)
		must(t, n.log.Truncate(3))
		n.fill(2)
		equal(t, "after a cut", read(4, 5, 1<<20), [2]int64{1, 5})
	})
}
