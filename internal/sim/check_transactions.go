package sim

import (
	"fmt"
	"slices"
)

// transaction is all that anyone has been told about one.
type transaction struct {
	Begun
	// proposed is set once a processor that was not known to be fenced has asked to commit.
	proposed           bool
	confirmed, aborted bool
	// shown is set if a reader got one of its outputs, and exposed if that was wrong.
	shown, exposed bool
}

// committed settles an outcome in doubt by the outputs, so that the offsets are held to those.
func (t *transaction) committed() bool { return t.confirmed || t.shown && !t.exposed }

// atStake is the promise that breaks if a part of a committed transaction is missing.
func (t *transaction) atStake() Promise {
	if t.confirmed {
		return TransactionsStay
	}
	return AllOrNothing
}

// resumption is a stable offset, and the transactions of its input that had been proposed by then.
type resumption struct {
	Resumed
	after []*transaction
}

// journal is all the transactions of a run.
type journal struct {
	*verdict
	begun       []*transaction
	numbered    map[int]*transaction
	proposals   map[Partition][]*transaction
	instances   map[Partition]int
	resumptions []resumption
	// unresumed has the inputs whose offset nobody has fetched since the last proposal.
	unresumed map[Partition]bool
}

func checkTransactions(v *verdict, events []Event) {
	j := &journal{
		verdict: v, numbered: map[int]*transaction{}, proposals: map[Partition][]*transaction{},
		instances: map[Partition]int{}, unresumed: map[Partition]bool{},
	}
	var supplies []Supplied
	var reads []Consumed
	var replicas []Settled
	for _, e := range events {
		switch e := e.(type) {
		case Supplied:
			supplies = append(supplies, e)
		case Initialized:
			j.instances[e.Input] = max(j.instances[e.Input], e.Instance)
		case Begun:
			t := &transaction{Begun: e}
			j.begun, j.numbered[e.Transaction] = append(j.begun, t), t
		case Proposed:
			if t := j.numbered[e.Transaction]; t.Instance >= j.instances[t.Input] {
				t.proposed, j.unresumed[t.Input] = true, true
				j.proposals[t.Input] = append(j.proposals[t.Input], t)
			}
		case Decided:
			j.decide(e)
		case Resumed:
			j.resumptions, j.unresumed[e.Input] = append(j.resumptions, resumption{e, j.proposals[e.Input]}), false
		case Consumed:
			j.show(e.Reader, e.Partition, e.Records)
			reads = append(reads, e)
		case Settled:
			j.show(fmt.Sprint("the last reader of node ", e.Node), e.Partition, e.Records)
			replicas = append(replicas, e)
		}
	}
	j.checkOutputs(replicas, reads)
	for _, r := range j.resumptions {
		j.checkResumption(r)
	}
	for _, s := range supplies {
		j.checkInput(s)
	}
}

func (j *journal) decide(d Decided) {
	switch t := j.numbered[d.Transaction]; {
	case d.Committed && !t.proposed:
		j.broke(ZombiesFenced, "transaction %d was confirmed to instance %d of the processor of %s", t.Transaction, t.Instance, t.Input)
	case d.Committed:
		t.confirmed = true
	default:
		if t.aborted = true; t.shown && !t.exposed {
			t.exposed = true
			j.broke(OnlyCommittedRead, "transaction %d was read, and then aborted", t.Transaction)
		}
	}
}

func (j *journal) show(reader string, p Partition, records []PlacedOutput) {
	for _, r := range records {
		t := j.numbered[r.Transaction]
		if t == nil || r.Partition != p || !slices.Contains(t.Outputs, r.Output) {
			j.broke(NothingInvented, "%s got %+v from %s", reader, r, p)
			continue
		}
		if t.shown = true; (t.aborted || !t.proposed) && !t.exposed {
			t.exposed = true
			j.broke(OnlyCommittedRead, "%s got %+v, of a transaction that was aborted or still open", reader, r)
		}
	}
}

// checkResumption wants the offset of the last transaction that came to be committed:
// an offset is not stable while one that could change it is undecided.
func (j *journal) checkResumption(r resumption) {
	last := new(transaction)
	for _, t := range r.after {
		if t.committed() {
			last = t
		}
	}
	if r.Offset < last.To {
		j.broke(last.atStake(), "the offset of %s was %d, after transaction %d had committed %d", r.Input, r.Offset, last.Transaction, last.To)
	} else if r.Offset > last.To {
		j.broke(AllOrNothing, "the offset of %s was %d, and the committed outputs went as far as %d", r.Input, r.Offset, last.To)
	}
}

func (j *journal) checkInput(s Supplied) {
	if j.unresumed[s.Input] {
		j.broke(TransactionsStay, "no fetch of the offset of %s shows its last commit", s.Input)
	}
	var next int64
	for _, t := range j.proposals[s.Input] {
		if !t.committed() {
			continue
		}
		if t.From != next {
			j.broke(ExactlyOnce, "transaction %d processed %s from offset %d, in place of %d", t.Transaction, s.Input, t.From, next)
		}
		next = t.To
	}
	if next != s.End {
		j.broke(ExactlyOnce, "%s was processed up to offset %d of %d", s.Input, next, s.End)
	}
}
