package sim_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/sim"
	"github.com/klamm-io/klamm/internal/sim/testnode"
)

const (
	// callLimit is how long a caller waits for a reply.
	callLimit   = 1500 * time.Millisecond
	callBackoff = 200 * time.Millisecond
)

// errUnanswered is for a request that may have had its effect, or may have it yet.
var errUnanswered = errors.New("no answer")

// caller sends requests exactly as they are, one at a time, on connections of its own.
type caller struct {
	*cluster
	name    string
	rng     *rand.Rand
	conns   map[int32]net.Conn
	leaders map[sim.Partition]int32
	// unanswered is set by a request that may still arrive.
	unanswered bool
}

func (c *cluster) newCaller(name string, parent *rand.Rand) *caller {
	return &caller{cluster: c, name: name, rng: rand.New(rand.NewPCG(parent.Uint64(), 0)), conns: map[int32]net.Conn{}, leaders: map[sim.Partition]int32{}}
}

func (c *caller) hangUp() {
	for id, conn := range c.conns {
		_ = conn.Close() // It may have been reset.
		delete(c.conns, id)
	}
}

func (c *caller) oneIn(n int) bool { return c.rng.IntN(n) == 0 }

func (c *caller) upTo(d time.Duration) time.Duration { return time.Duration(c.rng.Int64N(int64(d))) }

// callNode makes one attempt. The error is errUnanswered or the reply's own.
func (c *caller) callNode(id int32, request kmsg.Request) (kmsg.Response, error) {
	if c.conns[id] == nil {
		conn, err := impatient(c.clients.host.Dial)(context.Background(), "tcp", dataIP(id)+":9092")
		if err != nil {
			return nil, fmt.Errorf("%w: %w", kerr.BrokerNotAvailable, err)
		}
		c.conns[id] = conn
	}
	frame, err := exchange(c.conns[id], testnode.Frame(request, 0))
	if err != nil {
		_ = c.conns[id].Close() // It may have been reset.
		delete(c.conns, id)
		c.unanswered = true
		return nil, fmt.Errorf("%w: %w", errUnanswered, err)
	}
	reply := request.ResponseKind()
	if err := testnode.Decode(frame, reply); err != nil {
		c.clients.stuck("node %d's reply to %T: %v", id, request, err)
		return nil, errUnanswered
	}
	if err = kerr.ErrorForCode(codeOf(reply)); errors.Is(err, kerr.UnknownServerError) {
		c.clients.stuck("node %d answered %s with %+v", id, c.name, reply)
	}
	return reply, err
}

func exchange(conn net.Conn, request []byte) ([]byte, error) {
	if err := conn.SetDeadline(time.Now().Add(callLimit)); err != nil {
		return nil, err
	}
	if _, err := conn.Write(request); err != nil {
		return nil, err
	}
	var size [4]byte
	if _, err := io.ReadFull(conn, size[:]); err != nil {
		return nil, err
	}
	reply := make([]byte, binary.BigEndian.Uint32(size[:]))
	_, err := io.ReadFull(conn, reply)
	return reply, err
}

// believedLeader asks any broker, and returns no more than 0 if that knows of none.
func (c *caller) believedLeader(of sim.Partition) int32 {
	if n := pick(c.rng, c.members[c.nodes-c.brokers:]...).serving(); n != nil {
		if p := n.Image().Topic(of.Topic).Partition(of.Index); p != nil {
			return p.Leader
		}
	}
	return 0
}

// call makes one attempt at a partition's leader. Like any client, it stays with a
// broker until that fails it, and then believes whichever broker it happens to ask.
func (c *caller) call(to sim.Partition, request kmsg.Request) (kmsg.Response, error) {
	for tries := c.brokers; c.leaders[to] <= 0; tries-- {
		if tries == 0 {
			return nil, kerr.LeaderNotAvailable
		}
		c.leaders[to] = c.believedLeader(to)
	}
	id := c.leaders[to]
	reply, err := c.callNode(id, request)
	if err != nil {
		delete(c.leaders, to)
	}
	c.note("%s: %s for %s to node %d: %s", c.name, kmsg.NameForKey(request.Key()), to, id, briefly(err))
	return reply, err
}

func briefly(err error) string {
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		return code.Message
	}
	if err == nil {
		return "done"
	}
	return errUnanswered.Error()
}

func passing(err error) bool {
	return kerr.IsRetriable(err) || errors.Is(err, errUnanswered) || errors.Is(err, kerr.ConcurrentTransactions)
}

// insist repeats a request for as long as it has patience and the errors may pass.
func (c *caller) insist(patience time.Duration, to sim.Partition, request kmsg.Request) (kmsg.Response, error) {
	for start, backoff := time.Now(), callBackoff/8; ; backoff = min(2*backoff, 2*callBackoff) {
		reply, err := c.call(to, request)
		if !passing(err) || time.Since(start) >= patience || c.clients.ctx.Err() != nil {
			return reply, err
		}
		time.Sleep(backoff)
	}
}

// resume writes down and returns the stable offset of an input.
func (c *caller) resume(s *station) (int64, error) {
	reply, err := c.insist(repairLimit, s.groupShard, stableOffsetRequest(s.id, s.input))
	if err != nil {
		return 0, err
	}
	offset := max(reply.(*kmsg.OffsetFetchResponse).Topics[0].Partitions[0].Offset, 0)
	c.history.Add(sim.Resumed{Input: s.input, Offset: offset})
	return offset, nil
}
