package quorum

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/klamm-io/klamm/internal/quorum/quorumpb"
)

const maxIdleConns = 4 * maxMembers

// pool gives each call a connection to itself, so that a heartbeat never waits
// behind a snapshot or a parked call.
type pool struct {
	connect func(address string) Conn

	mu     sync.Mutex
	idle   []idleConn
	closed bool
}

type idleConn struct {
	address string
	conn    Conn
}

func newPool(connect func(string) Conn) *pool { return &pool{connect: connect} }

// call may deliver a request twice, which every request allows.
func (p *pool) call(ctx context.Context, address string, request []byte) ([]byte, error) {
	if address == "" || p.connect == nil {
		return nil, errors.New("the controller has no address")
	}
	// An idle connection may be to a process that has since restarted.
	if conn := p.take(address); conn != nil {
		if response, err := p.use(ctx, idleConn{address, conn}, request); err == nil || ctx.Err() != nil {
			return response, err
		}
	}
	return p.use(ctx, idleConn{address, p.connect(address)}, request)
}

func (p *pool) take(address string) Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, c := range slices.Backward(p.idle) {
		if c.address == address {
			p.idle = slices.Delete(p.idle, i, i+1)
			return c.conn
		}
	}
	return nil
}

func (p *pool) use(ctx context.Context, c idleConn, request []byte) ([]byte, error) {
	response, err := c.conn.Call(ctx, request)
	if err != nil || !p.keep(c) {
		c.conn.Close()
	}
	if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
		// What broke or silenced this connection has done the same to the others.
		for conn := p.take(c.address); conn != nil; conn = p.take(c.address) {
			conn.Close()
		}
	}
	return response, err
}

func (p *pool) keep(c idleConn) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || len(p.idle) >= maxIdleConns {
		return false
	}
	p.idle = append(p.idle, c)
	return true
}

func (p *pool) close() {
	p.mu.Lock()
	idle := p.idle
	p.idle, p.closed = nil, true
	p.mu.Unlock()
	for _, c := range idle {
		c.conn.Close()
	}
}

// A caller sends requests to one node.
type caller func(context.Context, *pb.Request) (*pb.Response, error)

var errStranger = errors.New("the nodes are not of one cluster")

// refusals are the errors that keep their identity between nodes.
var refusals = map[pb.Refusal]error{
	pb.Refusal_STRANGER:         errStranger,
	pb.Refusal_NOT_LEADER:       ErrNotLeader,
	pb.Refusal_LEADERSHIP_LOST:  ErrLeadershipLost,
	pb.Refusal_VOTER_NOT_FOUND:  ErrVoterNotFound,
	pb.Refusal_LAST_VOTER:       ErrLastVoter,
	pb.Refusal_NOT_CAUGHT_UP:    ErrNotCaughtUp,
	pb.Refusal_CHANGE_UNDER_WAY: ErrChangeUnderWay,
}

type refusedError struct {
	code   pb.Refusal
	reason string
}

func (e *refusedError) Error() string { return e.reason }
func (e *refusedError) Unwrap() error { return refusals[e.code] }

// exchange makes one call, and turns a refusal into an error.
func exchange(req *pb.Request, send func([]byte) ([]byte, error)) (*pb.Response, error) {
	data, err := proto.Marshal(req)
	if err != nil {
		return nil, err
	}
	if data, err = send(data); err != nil {
		return nil, err
	}
	resp := new(pb.Response)
	if err := proto.Unmarshal(data, resp); err != nil {
		return nil, fmt.Errorf("reading a controller's answer: %w", err)
	}
	if resp.GetRefusal() != pb.Refusal_NONE {
		return nil, &refusedError{resp.GetRefusal(), fmt.Sprintf("%.500s", resp.GetReason())}
	}
	return resp, nil
}

// identity returns the cluster that this node is of, as far as it knows.
func (q *Quorum) identity() (clusterID string, generation uint64) {
	if roster := q.board.read().roster; roster != nil {
		return roster.GetClusterId(), roster.GetGeneration()
	}
	return q.cfg.ClusterID, 0
}

// at returns a caller whose calls each take at most timeout.
func (q *Quorum) at(address string, timeout time.Duration) caller {
	return func(ctx context.Context, req *pb.Request) (*pb.Response, error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		req.ClusterId, req.Generation = q.identity()
		return exchange(req, func(data []byte) ([]byte, error) { return q.pool.call(ctx, address, data) })
	}
}

// callLeader needs no connection if the leader is this node.
func (q *Quorum) callLeader(ctx context.Context, leader Leadership, req *pb.Request) (*pb.Response, error) {
	if leader.NodeID == q.cfg.Self.NodeID && q.driver.Load() != nil {
		resp := new(pb.Response)
		return resp, q.answer(ctx, req, resp)
	}
	// The leader may itself wait for one RequestTimeout.
	return q.at(leader.Address, 2*q.cfg.RequestTimeout)(ctx, req)
}

func millis(d time.Duration) uint32 { return uint32(min(d, maxWait).Milliseconds()) }
