package disk_test

import (
	"bytes"
	"testing"

	"github.com/klamm-io/klamm/internal/disk"
)

func TestAMemorySpanLastsUntilItsLastSliceIsClosed(t *testing.T) {
	var released int
	span := disk.MemorySpan([][]byte{[]byte("abc"), nil, []byte("de"), []byte("fgh")}, func() { released++ })
	left, right := span.Slice(1, 3), span.Slice(4, 3)
	got := make([]byte, 8)
	if err := span.Fill(got); err != nil || string(got) != "abcdefgh" {
		t.Fatalf("the span has %q, %v", got, err)
	}
	span.Close()
	if other := disk.MemorySpan([][]byte{got}, nil); left.Join(new(other.Slice(4, 1))) || !left.Join(&right) {
		t.Fatal("exactly the neighbouring slice of the same memory should join")
	}
	var sent bytes.Buffer
	if n, err := left.WriteTo(&sent); n != 6 || err != nil || sent.String() != "bcdefg" || released != 0 {
		t.Fatalf("sent %q, %v, after %d releases", sent.String(), err, released)
	}
	if left.Close(); released != 1 {
		t.Fatalf("the memory was released %d times", released)
	}
}
