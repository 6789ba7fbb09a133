package sim

type (
	// Denied is a committed offset that a replica called out of range, or put before its start.
	Denied struct {
		Node      int32
		Partition Partition
		Offset    int64
	}
	// Inventoried compares the object store with the metadata. Orphans have had time to be collected.
	Inventoried struct{ Missing, Orphans []string }
)

func (Denied) event()      {}
func (Inventoried) event() {}

// The promises of tiered storage.
const (
	StartStays    Promise = "only a deletion moves a partition's start"
	ChainsAreKept Promise = "the store has every object of a chain"
	NoOrphans     Promise = "an object outside the chains is collected"
)

func checkTier(v *verdict, events []Event) {
	released := map[Partition]int64{}
	for _, e := range events {
		switch e := e.(type) {
		case Released:
			released[e.Partition] = max(released[e.Partition], e.Before)
		case Denied:
			if e.Offset >= released[e.Partition] {
				v.broke(StartStays, "node %d denied offset %d of %s, which was released only before %d", e.Node, e.Offset, e.Partition, released[e.Partition])
			}
		case Inventoried:
			if len(e.Missing) > 0 {
				v.broke(ChainsAreKept, "it lacks %q", e.Missing)
			}
			if len(e.Orphans) > 0 {
				v.broke(NoOrphans, "%d are left, such as %s", len(e.Orphans), e.Orphans[0])
			}
		}
	}
}
