package sim_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk/crypt/crypttest"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/node"
	"github.com/klamm-io/klamm/internal/sim"
	"github.com/klamm-io/klamm/internal/sim/simnet"
)

const (
	nodeIP   = "10.0.0.1"
	nodeAddr = nodeIP + ":9092"
	// startLimit is far more virtual time than a start needs.
	startLimit = time.Minute
	// longestLife ends a process whose fault is slow to come.
	longestLife = 2 * time.Second
)

// fault is what befalls one process.
type fault struct {
	kind faultKind
	// after counts the process's mutating disk operations, or for failSync its syncs.
	after int
	// then ends a process that has outlived its fault.
	then faultKind
	// linger is how long it does so.
	linger time.Duration
	// room is the space that fillDisk leaves.
	room int64
}

type faultKind string

const (
	cutPower faultKind = "power cut"
	kill     faultKind = "kill"
	stop     faultKind = "clean stop"
	// cutStop cuts the power during a clean stop, or just after it.
	cutStop  faultKind = "power cut while stopping"
	failSync faultKind = "failed sync"
	// fillDisk lasts into the next process's start.
	fillDisk faultKind = "full disk"
)

// machine is a host and a disk on which one process after another runs a node.
type machine struct {
	history  *sim.History
	host     *simnet.Host
	disk     *simdisk.Disk
	settings *config.Static
	ids      *rand.ChaCha8
	// slowestSync bounds the virtual time that a sync takes.
	slowestSync time.Duration

	mu     sync.Mutex
	rng    *rand.Rand
	faults map[faultKind]int
}

// process is one life of the node. The machine's lock guards it.
type process struct {
	*machine
	fault fault
	// struck is closed when the fault has come.
	struck chan struct{}
	dead   bool
	// sick is set once a sync has failed, which entitles the process to give up.
	sick bool
}

func (m *machine) note(format string, args ...any) {
	m.history.Add(sim.Note{Text: fmt.Sprintf(format, args...)})
}

// live runs a process until f has ended it, and reports whether f came before the node served.
func (m *machine) live(f fault) (duringStart bool) {
	p, n := m.start(f)
	select {
	case <-p.struck:
		duringStart = true
	default:
	}
	if m.disk.SetCapacity(simdisk.DefaultCapacity); n == nil {
		p.crash(f.then)
		return duringStart
	}
	select {
	case <-p.struck:
	case <-time.After(longestLife):
	}
	if f.kind == fillDisk {
		m.note("the disk is full")
		m.disk.SetCapacity(m.disk.Used() + f.room)
	}
	if !p.isDead() {
		time.Sleep(f.linger)
		p.end(n)
	}
	_ = n.Close() // Whatever is left of a dead process has to be stopped too.
	return duringStart
}

// start returns no node if the process did not live to serve.
func (m *machine) start(f fault) (*process, *node.Node) {
	p := &process{machine: m, fault: f, struck: make(chan struct{})}
	m.disk.SetHook(p.beforeDiskOp)
	m.note("starting, to meet %+v", f)
	ctx, cancel := context.WithTimeout(context.Background(), startLimit)
	defer cancel()
	n, err := node.Start(ctx, node.Config{
		Settings: m.settings, FS: m.disk.Mount(), ReadFile: crypttest.ReadFile, Listen: m.host.Listen, Random: m.ids,
		Logger: slog.New(slog.NewTextHandler(p, &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	if err != nil && !p.mayGiveUp() {
		m.history.Add(sim.Stuck{Why: "the node did not start: " + err.Error()})
	}
	return p, n
}

func (p *process) isDead() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.dead
}

func (p *process) mayGiveUp() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.dead || p.sick
}

func (p *process) end(n *node.Node) {
	if err := n.Err(); err != nil && !p.mayGiveUp() {
		p.history.Add(sim.Stuck{Why: "the node gave up: " + err.Error()})
	}
	switch p.fault.then {
	case cutStop:
		p.mu.Lock()
		p.fault, p.struck = fault{kind: cutPower, after: 1 + p.rng.IntN(40)}, make(chan struct{})
		p.mu.Unlock()
		_ = n.Close() // It fails if the cut comes first.
		p.crash(cutPower)
	case stop:
		p.note("stopping: %v", n.Close())
		p.crash(stop)
	default:
		p.crash(p.fault.then)
	}
}

func (p *process) crash(how faultKind) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.crashLocked(how)
}

// crashLocked takes the network first, so that no client hears from a process that has lost its disk.
func (p *process) crashLocked(how faultKind) {
	if p.dead {
		return
	}
	p.dead = true
	p.host.Crash()
	if how == cutPower || how == cutStop {
		how = cutPower
		p.disk.PowerCut()
	} else {
		p.disk.Kill()
	}
	p.faults[how]++
	p.note("%s", how)
}

func (p *process) beforeDiskOp(op simdisk.Op) error {
	isSync := op.Kind == simdisk.OpSync || op.Kind == simdisk.OpSyncDir
	// Only syncs take time: other operations run under mutexes, and a wait for one stops the clock.
	if isSync && p.slowestSync > 0 {
		p.mu.Lock()
		delay := time.Duration(p.rng.Int64N(int64(p.slowestSync)))
		p.mu.Unlock()
		time.Sleep(delay)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dead || !op.Kind.Mutates() || p.fault.kind == failSync && !isSync {
		return nil
	}
	if p.fault.after--; p.fault.after != 0 {
		return nil
	}
	p.note("%s at %s %s", p.fault.kind, op.Kind, op.Path)
	close(p.struck)
	switch p.fault.kind {
	case cutPower, kill:
		p.crashLocked(p.fault.kind)
	case failSync:
		p.sick = true
		p.faults[failSync]++
		return syscall.EIO
	case fillDisk:
		p.faults[fillDisk]++
	default:
	}
	return nil
}

// Write takes the node's log. What a dead process has to say is noise.
func (p *process) Write(line []byte) (int, error) {
	if !p.isDead() {
		_, text, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
		p.note("%s", text)
	}
	return len(line), nil
}
