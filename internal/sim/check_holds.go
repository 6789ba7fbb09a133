package sim

import (
	"slices"
	"time"
)

// weigh finds the confirmations that count. As in Kafka, an acknowledgement of an offset that the start has
// passed succeeds and does nothing. That can be so only if the lock may be gone and the record settled otherwise.
func (c *career) weigh() {
	for _, h := range c.holds {
		for _, ack := range h.acks {
			if ack.Outcome != Confirmed {
				continue
			}
			locked := ack.Epoch == h.epoch && h.epoch != NoEpoch && ack.Answered < h.renewed+c.rules.Lock
			idle := !locked && (c.mayBeExhausted(ack.Answered) || slices.ContainsFunc(c.holds, func(other *hold) bool {
				return other != h && other.settles() && other.outcome != Refused && other.judged.Asked < ack.Answered
			}))
			if renewal := ack.Verdicts[c.Offset] == Renew; renewal && !idle {
				h.renewed = ack.Asked
			} else if !renewal && idle {
				h.outcome = InDoubt
			}
		}
	}
}

// checkHolds judges each pair of a job's deliveries.
func (c *career) checkHolds(v *verdict) {
	for i, a := range c.holds {
		for j, b := range c.holds {
			if i == j {
				continue
			}
			if promise, why := c.clash(a, b, i < j); promise != "" {
				v.broke(promise, "%v: %s: %+v and %+v", c.Job, why, *a, *b)
				return
			}
		}
	}
}

// clash returns the promise that delivery b breaks, given a. first says that a's reply came first.
//
// A lock lives in its leader's memory, so a new leader may hand out a record that a consumer of the
// old one is still working on. What holds across leaders is that only one of them is confirmed.
func (c *career) clash(a, b *hold, first bool) (Promise, string) {
	sameEpoch := a.epoch == b.epoch && a.epoch != NoEpoch
	// An expiry is not durable at once, so a new leader may count fewer deliveries than the old one did.
	later := sameEpoch && b.Deliveries > a.Deliveries || a.confirmed() && b.Asked >= a.judged.Answered
	switch {
	case a.confirmed() && a.settles() && later:
		return SettledStays, "it was delivered after it was settled"
	case a.confirmed() && b.confirmed() && (a.Deliveries == b.Deliveries || a.settles() && b.settles()):
		return OneHolder, "both acknowledgements were confirmed"
	case a.confirmed() && b.Asked > a.Answered && b.Answered < a.judged.Asked:
		return OneHolder, "it was delivered while a consumer, later confirmed, held it"
	case later && b.Deliveries <= a.Deliveries:
		return DeliveriesCount, "a confirmed release was not counted"
	case sameEpoch && first && b.Deliveries == a.Deliveries:
		return OneHolder, "one leader made the same delivery twice"
	case later && b.Answered < c.earliestEnd(a):
		return OneHolder, "one leader delivered it while it was locked"
	case later && b.Answered < c.earliestEnd(a)+c.rules.delay(a.Deliveries):
		return BackoffHolds, "it came back early"
	}
	return "", ""
}

// earliestEnd returns a time before which a leader that lives on cannot have taken a record back.
func (c *career) earliestEnd(h *hold) time.Duration {
	if h.confirmed() {
		return h.judged.Asked
	}
	end := min(h.renewed+c.rules.Lock, h.parted)
	if h.outcome == InDoubt {
		return min(end, h.judged.Asked)
	}
	return end
}

func (r Ruled) delay(deliveries int) time.Duration {
	return min(r.Backoff<<max(deliveries-1, 0), r.MaxBackoff)
}

// checkFollows judges a job against the one before it with the same key.
func (c *career) checkFollows(v *verdict, before *career) {
	for _, h := range c.holds {
		if !before.mayHave(Accept, h.Answered) && !before.mayHave(Reject, h.Answered) && !before.mayBeExhausted(h.Answered) {
			v.broke(KeysKeepOrder, "%v came to %s at %v, before offset %d could be settled", c.Job, h.consumer, h.Answered, before.Offset)
			return
		}
		for _, earlier := range before.holds {
			together := !c.rules.Prefetched && earlier.consumer == h.consumer && earlier.Span == h.Span
			if together || earlier.Asked >= h.Answered || earlier.confirmed() && earlier.judged.Asked >= h.Answered {
				v.broke(KeysKeepOrder, "%v came to %s at %v, and offset %d was not done: %+v", c.Job, h.consumer, h.Answered, before.Offset, *earlier)
				return
			}
		}
	}
}
