package api

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/quota"
)

// requestOverhead stands for reading a request and writing its reply, which are not timed.
const requestOverhead = 10 * time.Microsecond

// meter charges one request to its client's quotas. A call has one only if some quota applies.
//
// It is also the handler's context. Whatever waits, for records, a rebalance,
// replicas or the controller, first asks for Done, and that stops the clock.
type meter struct {
	context.Context
	client quota.Client
	began  time.Time
	// worked is zero until the clock stops, which another goroutine may do.
	worked atomic.Int64
	// exempt is set if the request's time is not charged.
	exempt  bool
	settled bool
	pause   time.Duration
}

// Done implements context.Context.
func (m *meter) Done() <-chan struct{} {
	m.stopClock()
	return m.Context.Done()
}

func (m *meter) stopClock() {
	if m.worked.Load() == 0 {
		m.worked.CompareAndSwap(0, int64(time.Since(m.began)+requestOverhead))
	}
}

// startMeter must come before the frame is released.
func (c *call) startMeter() {
	// Before a login, anyone could spend the quota of any client id.
	// An anonymous user of the console has come by another listener, and is past that.
	if c.Quotas.Idle() || c.listener.SASL != nil && c.who.Mechanism == "" && c.who.Listener == c.listener.Name && !c.forwarded || c.listener.Controller && c.fromNode() {
		return
	}
	if client := c.Quotas.Client(c.who.Principal, string(c.frame.ClientID)); client.Limited() {
		c.meter = &meter{client: client, began: c.began}
	}
}

// fromNode reports whether the caller may act as a node of the cluster.
func (c *call) fromNode() bool {
	return c.sees(kmsg.ACLOperationClusterAction, kmsg.ACLResourceTypeCluster, metadata.ClusterResource)
}

// metered returns the context in which a decoded request is handled.
func (c *call) metered(ctx context.Context, req kmsg.Request) context.Context {
	if c.meter == nil {
		return ctx
	}
	if betweenNodes(req) && c.fromNode() {
		c.meter = nil
		return ctx
	}
	if c.heavy() {
		c.meter.began = time.Now() // It may have waited for memory.
	}
	c.meter.Context = ctx
	return c.meter
}

// betweenNodes reports whether a request claims to be one that brokers send each other.
func betweenNodes(req kmsg.Request) bool {
	switch req := req.(type) {
	case *kmsg.FetchRequest:
		return follower(req) != nil
	case *kmsg.OffsetForLeaderEpochRequest:
		return req.Version >= 3 && req.ReplicaID >= 0
	case *kmsg.AddPartitionsToTxnRequest:
		return req.Version >= 4
	case *kmsg.WriteTxnMarkersRequest:
		return true
	}
	return false
}

// settle charges the request's time and throttles its connection, the first time that
// it is called, which is before Handle returns. It returns the reply's throttle time.
func (c *call) settle() int32 {
	m := c.meter
	if m == nil {
		return 0
	}
	if !m.settled {
		if m.settled = true; !m.exempt {
			m.stopClock()
			m.pause = max(m.pause, m.client.Work(time.Duration(m.worked.Load())))
		}
		if m.pause > 0 {
			until := time.Now().Add(m.pause)
			c.frame.Throttle(func(ctx context.Context) { m.client.Pause(ctx, until) })
		}
	}
	return int32(m.pause.Milliseconds())
}

// appendMetered encodes a response with its throttle time, or with the active controller's if that is longer.
func (c *call) appendMetered(resp kmsg.Response) {
	m := c.meter
	if throttled, ok := resp.(kmsg.ThrottleResponse); ok && !m.settled {
		ms, _ := throttled.Throttle()
		m.pause = max(m.pause, time.Duration(ms)*time.Millisecond)
	}
	setThrottle(resp, c.settle())
	began := time.Now()
	c.reply.Bytes = resp.AppendTo(c.reply.Bytes)
	if m.pause == 0 {
		m.client.Work(time.Since(began)) // The next request pauses for it.
	}
}

func setThrottle(resp kmsg.Response, ms int32) {
	if throttled, ok := resp.(kmsg.SetThrottleResponse); ok {
		throttled.SetThrottle(ms)
	}
}

// chargeProduce comes between the appends and the wait for them. As in Kafka, acks=0 pays only for its bytes.
func (p *produce) chargeProduce() {
	if m := p.meter; m != nil {
		m.pause, m.exempt = m.client.Charge(metadata.ProducerByteRate, float64(len(p.frame.Body))), p.req.Acks == acksNone
		p.settle()
	}
}

// fetchBytes is how much of what it asks for a consumer gets in one reply.
func (c *call) fetchBytes(asked int32) int {
	if c.meter == nil {
		return int(asked)
	}
	return c.meter.client.FetchBytes(int(asked))
}

// awaitFirstFetch holds a connection until its client is out of debt, so that connecting anew gains nothing.
func (c *call) awaitFirstFetch() error {
	const kind = metadata.ConsumerByteRate
	m := c.meter
	if m == nil || !c.frame.FirstFetch() || m.client.Debt(kind) == 0 {
		return nil
	}
	began := time.Now()
	ctx, stop := c.frame.Watch(m.Context)
	defer stop()
	if c.heavy() { // It holds memory that others need.
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, maxHeavyWait)
		defer cancel()
	}
	m.client.Repay(ctx, kind)
	if m.began = m.began.Add(time.Since(began)); ctx.Err() != nil {
		return fmt.Errorf("the client is over its consumer_byte_rate: %w", ctx.Err())
	}
	return nil
}

// chargeFetched returns the throttle time. What was read is always sent, so the session stays true.
func (c *call) chargeFetched(size int) int32 {
	if c.meter != nil && size > 0 {
		c.meter.pause = c.meter.client.Charge(metadata.ConsumerByteRate, float64(size))
	}
	return c.settle()
}

// ration holds a request on the active controller to its client's controller_mutation_rate.
type ration struct {
	client quota.Client
	// strict is set if the request's version knows THROTTLING_QUOTA_EXCEEDED.
	strict bool
	pause  time.Duration
}

// strictSince has the APIs that are rationed.
var strictSince = map[kmsg.Key]int16{kmsg.CreateTopics: 6, kmsg.CreatePartitions: 3, kmsg.DeleteTopics: 5}

// answerRationed runs the endpoint's adminHandler.
func (c *call) answerRationed(ctx context.Context, req kmsg.Request) kmsg.Response {
	since, rationed := strictSince[c.endpoint.key]
	if !rationed || c.own || c.Quotas.Idle() {
		return c.endpoint.admin(ctx, c, req)
	}
	c.ration = &ration{client: c.Quotas.Client(c.who.Principal, c.clientID), strict: req.GetVersion() >= since}
	resp := c.endpoint.admin(ctx, c, req)
	setThrottle(resp, int32(c.ration.pause.Milliseconds()))
	if c.ration.pause > 0 && c.meter == nil && c.listener.Controller && !c.forwarded {
		c.meter = &meter{client: c.ration.client, exempt: true} // No broker stands between to hold this client.
	}
	return resp
}

func (r *ration) admit(partitions int) error {
	pause, admitted := r.client.Mutate(partitions, r.strict)
	if r.pause = max(r.pause, pause); !admitted {
		return kafkaerr.New(kerr.ThrottlingQuotaExceeded, "the client is over its controller_mutation_rate; try again in %s", pause)
	}
	return nil
}
