package window

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator/share"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// Acknowledge applies all of a holder's acknowledgements, or returns an error and
// applies none. They must ascend. Offsets below the start are ignored, as in Kafka.
func (w *Window) Acknowledge(holder Holder, acks []Ack, now time.Duration) error {
	if err := CheckAcks(acks); err != nil {
		return err
	}
	for _, a := range acks {
		if err := w.checkHeld(holder, a); err != nil {
			return err
		}
	}
	for _, a := range acks {
		if len(a.Types) == 1 {
			w.apply(a.First, a.Last, a.Types[0], now)
			continue
		}
		from := 0
		for i, kind := range a.Types {
			if i+1 == len(a.Types) || a.Types[i+1] != kind {
				w.apply(a.First+int64(from), a.First+int64(i), kind, now)
				from = i + 1
			}
		}
	}
	return nil
}

// CheckAcks returns INVALID_REQUEST for acknowledgements that no window could take.
func CheckAcks(acks []Ack) error {
	previous := int64(-1)
	for _, a := range acks {
		if a.First <= previous || a.Last < a.First {
			return kafkaerr.New(kerr.InvalidRequest, "the acknowledgement of offsets %d to %d is out of order", a.First, a.Last)
		}
		previous = a.Last
		if n := len(a.Types); n != 1 && int64(n-1) != a.Last-a.First {
			return kafkaerr.New(kerr.InvalidRequest, "the acknowledgement of offsets %d to %d has %d types", a.First, a.Last, n)
		}
		for _, kind := range a.Types {
			if kind < Gap || kind > Renew {
				return kafkaerr.New(kerr.InvalidRequest, "%d is not a type of acknowledgement", kind)
			}
		}
	}
	return nil
}

func (w *Window) checkHeld(holder Holder, a Ack) error {
	start := w.Start()
	if a.Last < start {
		return nil
	}
	if a.Last >= w.reach && w.reach > start {
		return kafkaerr.New(kerr.InvalidRequest, "offset %d is past the records that have been delivered", a.Last)
	}
	at := max(a.First, start)
	for i := w.find(at); at <= a.Last; i++ {
		if i == len(w.runs) || w.runs[i].first > at || w.runs[i].phase != held || w.runs[i].holder != holder {
			return kafkaerr.New(kerr.InvalidRecordState, "member %s does not hold the record at offset %d", holder.Member, at)
		}
		at = w.runs[i].last + 1
	}
	if !w.settings.MayRenew {
		for _, kind := range a.Types {
			if kind == Renew {
				return kafkaerr.New(kerr.InvalidRecordState, "the group does not allow locks to be renewed: share.renew.acknowledge.enable is false")
			}
		}
	}
	return nil
}

func (w *Window) apply(first, last int64, kind int8, now time.Duration) {
	for r := range w.within(first, last) {
		switch kind {
		case Gap:
			w.decide(r, share.Archived, missing, &w.acked)
		case Accept:
			w.decide(r, share.Acknowledged, accepted, &w.acked)
		case Release:
			w.decide(r, w.fateOnReturn(r), released, &w.acked)
		case Reject:
			w.decide(r, w.fateOnFailure(), rejected, &w.acked)
		case Renew:
			r.until = now + w.settings.LockDuration
			w.move(r, held)
		}
	}
}

// Release gives up all that a holder has. The deliveries count.
func (w *Window) Release(holder Holder) {
	for _, r := range w.runs {
		switch {
		case r.holder != holder:
		case r.phase == held:
			w.decide(r, w.fateOnReturn(r), released, &w.owed)
		case r.phase == writing:
			r.abandoned = true
		}
	}
}

// Deadline returns when Expire next has work, if ever.
func (w *Window) Deadline() (time.Duration, bool) {
	if len(w.timers) == 0 {
		return 0, false
	}
	return w.timers[0].until, true
}

// Expire ends the locks and back-offs that have run out.
func (w *Window) Expire(now time.Duration) {
	for len(w.timers) > 0 && w.timers[0].until <= now {
		if r := w.timers[0]; r.phase == held {
			w.decide(r, w.fateOnReturn(r), expired, &w.owed)
		} else {
			w.move(r, available)
		}
	}
}

func (w *Window) fateOnReturn(r *run) share.Fate {
	if int(r.deliveries) >= w.settings.DeliveryLimit {
		return w.fateOnFailure()
	}
	return share.Available
}

func (w *Window) fateOnFailure() share.Fate {
	if w.settings.DeadLetterTopic != "" {
		return share.Archiving
	}
	return share.Archived
}
