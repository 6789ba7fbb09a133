package quorum

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/sleep"
)

const (
	latency = time.Millisecond
	timeout = time.Second
)

// cluster is nodes that call each other in memory, in virtual time.
type cluster struct {
	t    *testing.T
	seed uint64
	// tweak adjusts the configuration of each start.
	tweak func(*Config)
	seeds []Peer
	nodes map[int32]*node
	lives uint64

	mu        sync.Mutex
	listening map[string]*Quorum
	// cut holds the directions in which nothing arrives.
	cut map[[2]string]bool
}

// node is a disk and the latest process on it, if one runs.
type node struct {
	*Quorum
	disk    *simdisk.Disk
	state   *list
	logged  *journal
	address string
}

type journal struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (j *journal) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(p)
}

func (j *journal) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.String()
}

func (n *node) said(text string) bool { return strings.Contains(n.logged.String(), text) }

func addressOf(id int32) string { return fmt.Sprintf("n%d:1", id) }

// withSeeds runs a test on controllers 1 to n, none of which is started. Nodes from 100 on are observers.
func withSeeds(t *testing.T, n int32, seed uint64, test func(*testing.T, *cluster)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{t: t, seed: seed, tweak: func(*Config) {}, nodes: map[int32]*node{}, listening: map[string]*Quorum{}, cut: map[[2]string]bool{}}
		for id := range n {
			c.seeds = append(c.seeds, Peer{NodeID: id + 1, Address: addressOf(id + 1)})
		}
		defer func() {
			for id, n := range c.nodes {
				if c.kill(id); t.Failed() {
					t.Logf("seed %d, node %d:\n%s", seed, id, n.logged)
				}
			}
		}()
		test(t, c)
	})
}

// withThree runs a test on three voters that have committed "first".
func withThree(t *testing.T, test func(*testing.T, *cluster)) {
	t.Helper()
	withSeeds(t, 3, 1, func(t *testing.T, c *cluster) {
		c.start(1, 2, 3)
		c.commit("first")
		c.agree("first")
		test(t, c)
	})
}

func (c *cluster) node(id int32) *node {
	if c.nodes[id] == nil {
		c.lives++
		c.nodes[id] = &node{disk: simdisk.New(c.seed<<16 + c.lives), logged: new(journal)}
	}
	return c.nodes[id]
}

func (c *cluster) open(id int32) (err error) {
	n := c.node(id)
	c.lives++
	life := c.lives
	n.state = new(list)
	cfg := Config{
		FS: mount(n.disk, c.seed%4 == 3), Dir: testDir, Machine: n.state, Logger: slog.New(slog.NewTextHandler(n.logged, nil)),
		Random:     rand.NewChaCha8([32]byte{byte(c.seed), byte(life), byte(life >> 8)}),
		Self:       Member{NodeID: id, DirectoryID: [16]byte{byte(id)}, Endpoints: []Endpoint{{"CONTROLLER", fmt.Sprint("n", id), 1}}},
		Controller: id < 100, MayFound: true, Seeds: c.seeds, ElectionTimeout: timeout, SnapshotChunkBytes: 1000,
		Genesis: func() (string, []byte, error) { return fmt.Sprint("cluster-", life), []byte("[]"), nil },
	}
	c.tweak(&cfg)
	n.address = cfg.Self.Endpoints[0].Address()
	from := n.address
	cfg.Connect = func(to string) Conn { return memConn{c, from, to} }
	if n.Quorum, err = Open(cfg); err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.listening[n.address] = n.Quorum
	}
	return err
}

func (c *cluster) start(ids ...int32) {
	c.t.Helper()
	for _, id := range ids {
		must(c.t, c.open(id))
	}
}

// kill stops processes, which write nothing more.
func (c *cluster) kill(ids ...int32) {
	for _, id := range ids {
		if n := c.nodes[id]; n.Quorum != nil {
			c.mu.Lock()
			delete(c.listening, n.address)
			c.mu.Unlock()
			n.disk.Kill()
			n.Close()
			n.Quorum = nil
			if n.state.wentBack {
				c.t.Errorf("the state of node %d went back", id)
			}
		}
	}
}

func (c *cluster) wipe(ids ...int32) {
	c.kill(ids...)
	for _, id := range ids {
		delete(c.nodes, id)
	}
}

func (c *cluster) sever(from, to int32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cut[[2]string{addressOf(from), addressOf(to)}] = true
}

func (c *cluster) isolate(id int32) {
	for other := range c.nodes {
		c.sever(id, other)
		c.sever(other, id)
	}
}

func (c *cluster) heal() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.cut)
}

type memConn struct {
	c        *cluster
	from, to string
}

// travel returns who listens at the far end, after the time that a message takes.
func (c *cluster) travel(ctx context.Context, from, to string) (*Quorum, error) {
	sleep.For(ctx, latency)
	c.mu.Lock()
	q, cut := c.listening[to], c.cut[[2]string{from, to}]
	c.mu.Unlock()
	if cut {
		<-ctx.Done()
	}
	return q, ctx.Err()
}

func (m memConn) Call(ctx context.Context, request []byte) (response []byte, err error) {
	q, lost := m.c.travel(ctx, m.from, m.to)
	if lost != nil {
		return nil, lost
	}
	if err = syscall.ECONNREFUSED; q != nil {
		response, err = q.Serve(ctx, request)
	}
	if _, lost := m.c.travel(ctx, m.to, m.from); lost != nil {
		return nil, lost
	}
	return response, err
}

func (memConn) Close() {}

func (c *cluster) eventually(what string, limit time.Duration, holds func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(limit); !holds(); time.Sleep(max(latency, limit/2000)) {
		if time.Now().After(deadline) {
			c.t.Fatalf("after %v, still not: %s", limit, what)
		}
	}
}

// leading returns the node that leads in the highest term, or 0.
func (c *cluster) leading() (leader int32) {
	var term uint64
	for id, n := range c.nodes {
		if n.Quorum != nil && n.Err() == nil {
			if l, _ := n.Leader(); l.Leading && l.Term > term {
				leader, term = id, l.Term
			}
		}
	}
	return leader
}

func (c *cluster) leader() int32 {
	c.t.Helper()
	c.eventually("a leader", 20*timeout, func() bool { return c.leading() != 0 })
	return c.leading()
}

// followers returns the two of three voters that do not lead.
func (c *cluster) followers() (int32, int32) {
	next := c.leader()%3 + 1
	return next, next%3 + 1
}

func (c *cluster) commit(entries ...string) {
	c.t.Helper()
	for _, e := range entries {
		ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
		_, err := c.nodes[c.leader()].Propose(ctx, []byte(e))
		cancel()
		must(c.t, err)
	}
}

func (c *cluster) catchUp(id int32) []string {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), time.Minute)
	defer cancel()
	if err := c.nodes[id].CatchUp(ctx); err != nil {
		c.t.Fatalf("node %d: %v", id, err)
	}
	return c.nodes[id].state.read()
}

func (c *cluster) agree(want ...string) {
	c.t.Helper()
	for id, n := range c.nodes {
		if n.Quorum != nil {
			if got := c.catchUp(id); !slices.Equal(got, want) {
				c.t.Fatalf("node %d has %.10q, want %.10q", id, got, want)
			}
		}
	}
}

func (c *cluster) voters() (ids []int32) {
	for _, m := range c.nodes[c.leader()].Members() {
		if m.Voter {
			ids = append(ids, m.NodeID)
		}
	}
	return ids
}

func (c *cluster) awaitVoters(want ...int32) {
	c.t.Helper()
	c.eventually(fmt.Sprint("voters ", want), 20*timeout, func() bool { return slices.Equal(c.voters(), want) })
}

func wantErr(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func (c *cluster) awaitEnd(id int32, texts ...string) {
	c.t.Helper()
	c.eventually("an end", 10*timeout, func() bool { return c.nodes[id].Err() != nil })
	<-c.nodes[id].Done()
	for _, text := range texts {
		if err := c.nodes[id].Err(); !strings.Contains(err.Error(), text) {
			c.t.Errorf("%q does not say %q", err, text)
		}
	}
	c.kill(id)
}

func numbered(n int) (entries []string) {
	for i := range n {
		entries = append(entries, fmt.Sprint(i))
	}
	return entries
}
