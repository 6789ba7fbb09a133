package queue

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/queue/delivery"
	"github.com/klamm-io/klamm/internal/queue/window"
)

// storeWait is how long a request waits for the share state, beyond its own wait. franz-go allows 5 s.
const storeWait = 4 * time.Second

var errSessionEnded = kafkaerr.New(kerr.ShareSessionNotFound, "the share session ended while the request was under way")

// Request is a ShareFetch or a ShareAcknowledge.
type Request struct {
	Group, Member, Principal string
	Epoch                    int32
	Partitions               []Partition
	// Renews is set if the acknowledgements may renew locks.
	Renews bool
	// Fetch is nil if the request only acknowledges.
	Fetch *Fetch
	// Access says why the caller may not read a topic.
	Access func(metadata.ID) error
	// Connection returns a context that ends with the caller's connection.
	Connection func() context.Context
}

// Partition is one that a request names. A fetch adds it to the session.
type Partition struct {
	Key  metadata.PartitionKey
	Acks []delivery.Ack
}

// Response has the partitions that the request named, and any others with records or an error.
type Response struct {
	LockDuration time.Duration
	Results      []Result
}

// Result is the outcome at one partition. The caller closes its Payload.
type Result struct {
	Key metadata.PartitionKey
	// Err is the fetch's, and AckErr that of the acknowledgements.
	Err, AckErr error
	delivery.Delivery
}

// A visit is what one request does at one seat.
type visit struct {
	Result
	seat *seat
	// lane is nil if the partition is refused.
	lane           *lane
	refusal        error
	named, fetches bool
	acks           []delivery.Ack
	receipt        delivery.Receipt
	// unconfirmed is set while the receipt is still to be waited for.
	unconfirmed bool
	arrived     delivery.Ticket
}

// exchange is a request under way.
type exchange struct {
	*Request
	service *Service
	session *session
	over    <-chan struct{}
	began   time.Time
	visits  []visit
	// records and bytes count what has been acquired.
	records, bytes int
	// holdingSince is the session's, and is handed back to it.
	holdingSince time.Time
}

// Serve carries a request out. An error refuses it as a whole.
func (s *Service) Serve(ctx context.Context, req *Request) (Response, error) {
	x := &exchange{Request: req, service: s, began: time.Now()}
	if err := x.begin(); err != nil {
		if req.Fetch != nil && errors.Is(err, kerr.ShareSessionLimitReached) {
			req.Fetch.sitOut(ctx) // Clients ask again at once.
		}
		return Response{}, err
	}
	x.admit()
	x.acknowledge()
	if x.fetches() {
		x.fetch(ctx)
	}
	x.confirm(ctx)
	return x.finish()
}

func (x *exchange) fetches() bool {
	return x.Fetch != nil && x.Epoch != closingEpoch && x.Fetch.MaxRecords > 0
}

// begin brings the session up to date, and lists the visits in the order of their turns.
func (x *exchange) begin() error {
	s := x.service
	s.mu.Lock()
	defer s.mu.Unlock()
	se, err := s.enterLocked(x.Request)
	if err != nil {
		return err
	}
	x.session, x.over, x.holdingSince = se, se.over, se.holdingSince
	named := make(map[*seat][]delivery.Ack, len(x.Partitions))
	for _, p := range x.Partitions {
		st := s.seatLocked(se, p.Key, x.began)
		if earlier := named[st]; len(earlier) > 0 {
			p.Acks = append(earlier, p.Acks...)
		}
		if named[st] = p.Acks; x.Fetch != nil {
			st.left = time.Time{}
		} else if !st.left.IsZero() {
			st.left = x.began // It may renew a lock.
		}
	}
	if x.Fetch != nil {
		for _, key := range x.Fetch.Forgotten {
			if st := se.seats[key]; st != nil {
				st.left = x.began
			}
		}
	}
	if x.fetches() {
		se.turn++
	}
	for i := range se.order {
		st := se.order[(se.turn+i)%len(se.order)]
		acks, isNamed := named[st]
		if fetches := x.fetches() && st.left.IsZero(); fetches || isNamed {
			x.visits = append(x.visits, visit{Result: Result{Key: st.key}, seat: st, named: isNamed, fetches: fetches, acks: acks})
		}
	}
	return nil
}

// admit finds each visit's lane, or why it has none.
func (x *exchange) admit() {
	for i := range x.visits {
		x.visits[i].refusal = x.Access(x.visits[i].Key.Topic)
	}
	s := x.service
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range x.visits {
		v := &x.visits[i]
		switch {
		case v.refusal != nil:
		case x.session.seats[v.Key] != v.seat:
			v.refusal = kafkaerr.New(kerr.NotLeaderForPartition, "another request has taken the partition out of the share session")
		default:
			if v.refusal = s.attachLocked(x.Group, v.seat); v.refusal == nil {
				v.lane = v.seat.lane
			}
		}
	}
}

// acknowledge takes a fetch's tickets first, so that the write of its acknowledgements also clears its records to leave.
func (x *exchange) acknowledge() {
	for i := range x.visits {
		v := &x.visits[i]
		if v.fetches {
			if v.Err = v.refusal; v.Err == nil {
				v.arrived = v.lane.Arrive()
			}
		}
		switch {
		case len(v.acks) == 0 && x.Fetch != nil:
		case v.refusal != nil:
			v.AckErr = v.refusal
		case !x.Renews && slices.ContainsFunc(v.acks, func(a delivery.Ack) bool { return slices.Contains(a.Types, window.Renew) }):
			v.AckErr = kafkaerr.New(kerr.InvalidRequest, "a request that renews locks must be of version 2 or later, and set IsRenewAck")
		case len(v.acks) > 0:
			v.receipt, v.unconfirmed = v.lane.Acknowledge(x.session.holder, v.acks), true
			x.holdingSince = time.Time{}
		}
	}
}

// confirm waits until the acknowledgements are durable or have failed, and reports whether there were any.
func (x *exchange) confirm(ctx context.Context) bool {
	if !slices.ContainsFunc(x.visits, func(v visit) bool { return v.unconfirmed }) {
		return false
	}
	// A node that is stopping still lets the writes finish.
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), x.began.Add(storeWait))
	defer cancel()
	for i := range x.visits {
		if v := &x.visits[i]; v.unconfirmed {
			v.AckErr, v.unconfirmed = v.receipt.Wait(ctx), false
		}
	}
	return true
}

func (x *exchange) finish() (Response, error) {
	resp := Response{LockDuration: x.session.settings.get().LockDuration}
	for i := range x.visits {
		v := &x.visits[i]
		if v.lane != nil && (v.Err != nil || v.AckErr != nil) && v.lane.Err() != nil {
			x.service.discard(v.lane)
		}
		if v.fetches {
			v.seat.failed.Store(v.Err != nil)
		}
		if v.named || v.Err != nil || v.Records > 0 {
			resp.Results = append(resp.Results, v.Result)
		}
	}
	if x.leave() {
		return resp, nil
	}
	for i := range resp.Results {
		resp.Results[i].Payload.Close()
	}
	return Response{}, errSessionEnded
}

// leave reports whether what the request acquired may be sent.
func (x *exchange) leave() bool {
	s, se := x.service, x.session
	s.mu.Lock()
	defer s.mu.Unlock()
	se.requests--
	se.used = time.Now()
	switch {
	case se.ended:
		// These may have been acquired after the session released its records.
		for i := range x.visits {
			if v := &x.visits[i]; v.Records > 0 {
				v.lane.Release(se.holder)
			}
		}
		return x.records == 0
	case x.Epoch == closingEpoch && se.over == x.over:
		s.endLocked(se)
	default:
		se.holdingSince = x.holdingSince
		s.pruneLocked(se, se.used)
	}
	return true
}
