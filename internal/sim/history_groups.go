package sim

// A group reads one topic, so these events name partitions by index.
type (
	// Gained is partitions that a consumer was given. Each begins a tenure.
	Gained struct {
		Group, Consumer string
		Partitions      []int32
	}
	// Committing is a commit about to be sent, once, for partitions that the
	// consumer has gained and not given up. No other commit has its offset.
	Committing struct {
		Group, Consumer string
		Offset          int64
		Partitions      []int32
	}
	// Committed is the answer to a Committing. A partition in neither list is in doubt.
	Committed struct {
		Offset             int64
		Confirmed, Refused []int32
	}
	// Fetching comes before a reader asks for a group's offsets.
	Fetching struct{ Group, Reader string }
	// Fetched is an answer to the reader's last Fetching, by partition.
	Fetched struct {
		Group, Reader string
		Offsets       map[int32]int64
	}
	// Replayed is what a quiet coordinator showed of a group, and what a replica's log gave.
	Replayed struct {
		Node               int32
		Group, Live, Again string
	}
)

// NoOffset is what is fetched where nothing was committed.
const NoOffset = -1

func (Gained) event()     {}
func (Committing) event() {}
func (Committed) event()  {}
func (Fetching) event()   {}
func (Fetched) event()    {}
func (Replayed) event()   {}
