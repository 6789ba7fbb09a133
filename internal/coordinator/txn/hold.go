package txn

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// maxHeld bounds the requests that wait for one transaction. A producer has one for each broker that it writes to.
const maxHeld = 1024

var errEnding = kafkaerr.New(kerr.ConcurrentTransactions, "the last transaction is still ending")

// hold is a request that waits for a transaction's markers.
type hold struct {
	until time.Time
	// Both are nil once either has been called.
	resume func(*coordinator.Step)
	refuse func(*coordinator.Step, error)
}

// holds is in order of deadline.
type holds []*hold

// hold has a request decided again when the markers are written, or refused if they take long.
func (sh *Shard) hold(s *coordinator.Step, t *transaction, resume func(*coordinator.Step), refuse func(*coordinator.Step, error)) {
	patience := s.Settings.Broker().Transactions.Hold
	t.held = slices.DeleteFunc(t.held, func(h *hold) bool { return h.resume == nil })
	if patience == 0 || len(t.held) >= maxHeld {
		refuse(s, errEnding)
		return
	}
	h := &hold{until: s.Now.Add(patience), resume: resume, refuse: refuse}
	t.held, sh.holds = append(t.held, h), append(sh.holds, h)
}

func (sh *Shard) release(s *coordinator.Step, t *transaction) {
	held := t.held
	t.held = nil
	for _, h := range held {
		if resume := h.resume; resume != nil {
			h.resume, h.refuse = nil, nil
			resume(s)
		}
	}
	sh.holds.expire(s)
}

func (hs *holds) deadline() time.Time {
	if len(*hs) == 0 {
		return time.Time{}
	}
	return (*hs)[0].until
}

func (hs *holds) expire(s *coordinator.Step) {
	for ; len(*hs) > 0; *hs = (*hs)[1:] {
		h := (*hs)[0]
		if h.refuse != nil && h.until.After(s.Now) {
			return
		}
		if h.refuse != nil {
			h.refuse(s, errEnding)
		}
		*h, (*hs)[0] = hold{}, nil
	}
}
