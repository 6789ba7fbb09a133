package sim

// Entry is a record of a compacted topic. Serial identifies it, and rises in the order of sending.
type Entry struct {
	Serial    int
	Key       string
	Tombstone bool
}

// PlacedEntry is an entry at an offset.
type PlacedEntry struct {
	Offset int64
	Entry
}

type (
	// Put is an entry handed to the compacted topic's one idempotent producer.
	Put struct {
		Partition Partition
		Entry     Entry
	}
	// Stored is an entry acknowledged under acks=all.
	Stored struct {
		Partition Partition
		Record    PlacedEntry
	}
	// Scanned is all that a replica had below End, its high watermark, at one instant.
	Scanned struct {
		Node      int32
		Partition Partition
		End       int64
		Records   []PlacedEntry
		// Final says that the writing was over and the replica had caught up.
		Final bool
	}
)

func (Put) event()     {}
func (Stored) event()  {}
func (Scanned) event() {}
