package sim

// Output is a record that a transaction writes: its Serial-th.
type Output struct {
	Transaction, Serial int
	Partition           Partition
	// Key is empty unless the partition is compacted. Only the processors of one input write a key.
	Key       string
	Tombstone bool
}

// PlacedOutput is an output at an offset.
type PlacedOutput struct {
	Offset int64
	Output
}

type (
	// Supplied is an input partition, all of whose records before End must get processed.
	Supplied struct {
		Input Partition
		End   int64
	}
	// Initialized is an input's processor that was given its epoch, which fences those with a lower Instance.
	Initialized struct {
		Input    Partition
		Instance int
	}
	// Begun is what a transaction sets out to do: write Outputs for the input's
	// records from From up to To, and commit the offset To. Transactions count from 1.
	Begun struct {
		Transaction, Instance int
		Input                 Partition
		From, To              int64
		Outputs               []Output
	}
	// Proposed is a commit that is about to be asked for. Unless the processor
	// has been fenced, all the transaction's writes were acknowledged.
	Proposed struct{ Transaction int }
	// Decided is an outcome that a processor was told. Without one, a proposed commit is in doubt.
	Decided struct {
		Transaction int
		Committed   bool
	}
	// Resumed is the stable offset of an input, or 0 for none. While it was being
	// fetched, only fenced processors of the input proposed anything.
	Resumed struct {
		Input  Partition
		Offset int64
	}
	// Consumed is all that a read_committed reader got from offset From up to To.
	Consumed struct {
		Reader    string
		Partition Partition
		From, To  int64
		Records   []PlacedOutput
	}
	// Settled is a replica once the faults were over and every transaction had had time to end.
	// Records is what it served under read_committed, and is empty for a coordinator's partition.
	Settled struct {
		Node        int32
		Partition   Partition
		Stable, End int64
		Records     []PlacedOutput
	}
)

func (Supplied) event()    {}
func (Initialized) event() {}
func (Begun) event()       {}
func (Proposed) event()    {}
func (Decided) event()     {}
func (Resumed) event()     {}
func (Consumed) event()    {}
func (Settled) event()     {}
