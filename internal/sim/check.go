package sim

import "fmt"

// Promise is something that the cluster guarantees under the faults that its settings survive.
type Promise string

// The promises that Check holds a history to.
const (
	NothingLost       Promise = "an acknowledged record is not lost"
	ReadsStay         Promise = "what was read stays"
	NothingDuplicated Promise = "a record has one offset"
	NothingReplaced   Promise = "an offset has one record"
	NothingInvented   Promise = "every record was sent"
	InOrder           Promise = "a producer's records keep their order"
	NoGaps            Promise = "a reader gets every offset in turn"
	ChangesStay       Promise = "an acknowledged admin change stays"
	UniqueProducerIDs Promise = "a producer id is issued once"
	EpochsRise        Promise = "a leader epoch never falls"
	OneLeader         Promise = "an epoch has one leader"
	ReplicasAgree     Promise = "replicas agree below the high watermark"
	Progress          Promise = "without faults, nodes start and serve"

	OneOwner            Promise = "a partition has one owner in a group"
	CommitsStay         Promise = "a confirmed commit is not lost"
	RefusalsHold        Promise = "a refused commit has no effect"
	ReplayGivesState    Promise = "a coordinator's log gives its state"
	LastValueStays      Promise = "every replica has the last value of a key"
	DeletedStaysDeleted Promise = "a deleted key does not come back"

	OnlyCommittedRead Promise = "read_committed gives no aborted or undecided record"
	ReadsAreWhole     Promise = "read_committed gives every committed record"
	TransactionsStay  Promise = "a confirmed transaction is not lost"
	AllOrNothing      Promise = "a transaction's outputs and offset commit together"
	ExactlyOnce       Promise = "an input is processed exactly once"
	ZombiesFenced     Promise = "a fenced producer cannot commit"
	StableOffsetMoves Promise = "the stable offset reaches the end"

	EveryJobEnds    Promise = "a queued record ends accepted, archived for a reason, or dead-lettered"
	SettledStays    Promise = "a confirmed acceptance or rejection is final"
	OneHolder       Promise = "a queued record has one holder"
	DeliveriesCount Promise = "deliveries are counted, up to the limit"
	LettersAreDue   Promise = "only a rejected or exhausted record is dead-lettered"
	KeysKeepOrder   Promise = "a key's records are delivered one by one, in order"
	BackoffHolds    Promise = "a back-off is not cut short"
)

// Violation is a broken promise.
type Violation struct {
	Promise Promise
	Detail  string
}

func (v Violation) String() string { return fmt.Sprintf("broken: %s: %s", v.Promise, v.Detail) }

type verdict []Violation

func (v *verdict) broke(p Promise, format string, args ...any) {
	*v = append(*v, Violation{p, fmt.Sprintf(format, args...)})
}

// Check returns the promises that a finished run broke. The run must have
// audited or scanned each partition after its last acknowledgement, and fetched
// each offset after its last commit.
func Check(events []Event) []Violation {
	var v verdict
	checkCluster(&v, events)
	checkLeaders(&v, events)
	checkRecords(&v, events)
	checkOwners(&v, events)
	checkOffsets(&v, events)
	checkReplays(&v, events)
	checkKeys(&v, events)
	checkTransactions(&v, events)
	checkQueues(&v, events)
	checkTier(&v, events)
	return v
}

func checkCluster(v *verdict, events []Event) {
	facts, epochs, issued := map[string]string{}, map[Partition]int32{}, map[int64]bool{}
	for _, e := range events {
		switch e := e.(type) {
		case Changed:
			facts[e.Fact] = e.Value
		case Observed:
			if e.Value != facts[e.Fact] {
				v.broke(ChangesStay, "%s is %q, and was last made %q", e.Fact, e.Value, facts[e.Fact])
			}
		case Led:
			if e.Epoch < epochs[e.Partition] {
				v.broke(EpochsRise, "%s went from epoch %d to %d", e.Partition, epochs[e.Partition], e.Epoch)
			}
			epochs[e.Partition] = e.Epoch
		case Issued:
			if issued[e.ProducerID] {
				v.broke(UniqueProducerIDs, "%d was issued again", e.ProducerID)
			}
			issued[e.ProducerID] = true
		case Garbled:
			v.broke(NothingInvented, "node %d served damaged bytes at offset %d of %s: %s", e.Node, e.Offset, e.Partition, e.Why)
		case Stuck:
			v.broke(Progress, "%s", e.Why)
		}
	}
}
