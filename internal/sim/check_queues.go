package sim

import (
	"math"
	"slices"
	"time"
)

// never is later than anything in a run.
const never = time.Duration(math.MaxInt64)

// hold is one delivery of a record, and what its consumer did about it.
type hold struct {
	Handed
	Span
	consumer string
	epoch    int32
	// renewed is the earliest that its lock can last have been started, and parted the earliest end of its session.
	renewed, parted time.Duration
	// acks is all that its consumer sent about it.
	acks []Judged
	// verdict is its acknowledgement other than a renewal, or 0 for none.
	verdict Verdict
	judged  Span
	outcome Outcome
}

func (h *hold) confirmed() bool { return h.outcome == Confirmed }
func (h *hold) settles() bool   { return h.verdict == Accept || h.verdict == Reject }

// career is all that became of one job.
type career struct {
	Job
	rules   Ruled
	holds   []*hold
	letters []Lettered
	// missed is the unanswered fetches of its group and partition.
	missed []Span
}

// queues is a history's share groups, arranged by job.
type queues struct {
	rules   []Ruled
	careers map[Job]*career
	// These two are by a job without its offset.
	missed map[Job][]Span
	starts map[Job]int64
	logs   []Filled
}

func (q *queues) career(job Job) *career {
	if q.careers[job] == nil {
		q.careers[job] = &career{Job: job}
	}
	return q.careers[job]
}

func gatherQueues(events []Event) *queues {
	q := &queues{careers: map[Job]*career{}, missed: map[Job][]Span{}, starts: map[Job]int64{}}
	sessions := map[string][]*hold{}
	for _, e := range events {
		switch e := e.(type) {
		case Ruled:
			q.rules = append(q.rules, e)
		case Taken:
			for _, r := range e.Records {
				h := &hold{Handed: r, Span: e.Span, consumer: e.Consumer, epoch: e.Epoch, renewed: e.Asked, parted: never}
				c := q.career(Job{e.Group, e.Partition, r.Offset})
				c.holds, sessions[e.Consumer] = append(c.holds, h), append(sessions[e.Consumer], h)
			}
		case Missed:
			whole := Job{Group: e.Group, Partition: e.Partition}
			q.missed[whole] = append(q.missed[whole], e.Span)
		case Judged:
			for offset := range e.Verdicts {
				q.career(Job{e.Group, e.Partition, offset}).note(e)
			}
		case Parted:
			for _, h := range sessions[e.Consumer] {
				h.parted = e.At
			}
		case Filled:
			q.logs = append(q.logs, e)
		case Drained:
			q.starts[Job{Group: e.Group, Partition: e.Partition}] = e.Start
		case Lettered:
			c := q.career(e.Job)
			c.letters = append(c.letters, e)
		}
	}
	return q
}

func (c *career) note(e Judged) {
	for _, h := range slices.Backward(c.holds) {
		if h.consumer == e.Consumer {
			if h.acks = append(h.acks, e); e.Verdicts[c.Offset] != Renew {
				h.verdict, h.judged, h.outcome = e.Verdicts[c.Offset], e.Span, e.Outcome
			}
			return
		}
	}
}

func checkQueues(v *verdict, events []Event) {
	q := gatherQueues(events)
	for _, rules := range q.rules {
		if len(q.logs) == 0 {
			v.broke(EveryJobEnds, "the partitions of %s were never read", rules.Group)
		}
		for _, log := range q.logs {
			q.checkPartition(v, rules, log)
		}
	}
	if len(q.logs) > 0 {
		for job := range q.careers {
			v.broke(NothingInvented, "%v was delivered or dead-lettered, and is not in the log", job)
		}
	}
}

// checkPartition takes the careers that it has judged out of q.
func (q *queues) checkPartition(v *verdict, rules Ruled, log Filled) {
	whole := Job{Group: rules.Group, Partition: log.Partition}
	start := q.starts[whole]
	if start != log.End {
		v.broke(EveryJobEnds, "%s starts at %d in %s, which ends at %d", rules.Group, start, log.Partition, log.End)
	}
	lastOfKey := map[string]*career{}
	for _, r := range log.Records {
		c := q.career(Job{rules.Group, log.Partition, r.Offset})
		delete(q.careers, c.Job)
		c.rules, c.missed = rules, q.missed[whole]
		if r.Aborted && rules.ReadCommitted {
			if len(c.holds)+len(c.letters) > 0 {
				v.broke(OnlyCommittedRead, "%v was aborted, and was delivered or dead-lettered", c.Job)
			}
			continue
		}
		c.weigh()
		c.checkContent(v, r)
		c.checkHolds(v)
		if r.Offset < start {
			c.checkEnd(v)
		}
		if before := lastOfKey[r.Key]; before != nil && rules.OrderByKey && r.Key != "" {
			c.checkFollows(v, before)
		}
		lastOfKey[r.Key] = c
	}
}

func (c *career) checkContent(v *verdict, r Logged) {
	for _, h := range c.holds {
		if h.Value != r.Value {
			v.broke(NothingReplaced, "%v is %q, and %s got %q", c.Job, r.Value, h.consumer, h.Value)
		}
		if h.Deliveries < 1 || h.Deliveries > c.rules.Limit {
			v.broke(DeliveriesCount, "%v came to %s as delivery %d of %d", c.Job, h.consumer, h.Deliveries, c.rules.Limit)
		}
	}
	for _, letter := range c.letters {
		if letter.Value != r.Value {
			v.broke(NothingReplaced, "%v is %q, and its dead letter %q", c.Job, r.Value, letter.Value)
		}
	}
}

// mayHave reports whether an acknowledgement with a verdict can have taken effect before a time.
func (c *career) mayHave(verdict Verdict, before time.Duration) bool {
	return slices.ContainsFunc(c.holds, func(h *hold) bool { return h.verdict == verdict && h.outcome != Refused && h.judged.Asked < before })
}

func (c *career) accepted() bool {
	return slices.ContainsFunc(c.holds, func(h *hold) bool { return h.verdict == Accept && h.confirmed() })
}

// mayBeExhausted reports whether the last delivery can have been asked for before a time.
// Each unanswered fetch since the highest known delivery may have been one more.
func (c *career) mayBeExhausted(before time.Duration) bool {
	var deliveries int
	var since time.Duration
	for _, h := range c.holds {
		if h.Asked < before && h.Deliveries > deliveries {
			deliveries, since = h.Deliveries, h.Asked
		}
	}
	for _, s := range c.missed {
		if s.Asked < before && s.Answered >= since {
			deliveries++
		}
	}
	return deliveries >= c.rules.Limit || c.rules.Prefetched
}

// checkEnd is for a job that the start offset has passed.
func (c *career) checkEnd(v *verdict) {
	failed := c.mayHave(Reject, never) || c.mayBeExhausted(never)
	switch lettered := len(c.letters) > 0; {
	case lettered && (c.accepted() || !failed || !c.rules.DeadLetters):
		v.broke(LettersAreDue, "%v has a dead letter", c.Job)
	case c.mayHave(Accept, never):
	case !failed:
		v.broke(EveryJobEnds, "%v was passed after %d deliveries, neither accepted nor rejected", c.Job, len(c.holds))
	case c.rules.DeadLetters && !lettered:
		v.broke(EveryJobEnds, "%v was not accepted, and has no dead letter", c.Job)
	}
}
