package sim_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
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

// stopLimit is how long a clean stop may take before the process is killed, as a service manager would.
const stopLimit = 3 * time.Second

// member is one machine of a cluster, on which one process after another runs a node.
type member struct {
	cluster       *cluster
	id            int32
	data, control *simnet.Host
	settings      *config.Static
	slowestSync   time.Duration

	mu   sync.Mutex
	dice *rand.Rand
	disk *simdisk.Disk
	// life is nil while no process runs.
	life *life
	// trap springs at a disk operation, of this process or a later one.
	trap    fault
	full    bool
	deadDir dirFault
}

// life is one process. Its member's lock guards it.
type life struct {
	*member
	// ctx ends with the process.
	ctx    context.Context
	cancel context.CancelFunc
	// node is nil until it serves.
	node *node.Node
	// stopping is closed to ask for a clean stop.
	stopping chan struct{}
	// sick is set once the disk has failed the process, which entitles it to give up.
	sick bool
}

func (m *member) note(format string, args ...any) {
	m.cluster.note("node %d: %s", m.id, fmt.Sprintf(format, args...))
}

// start runs a process unless one is running, and does not wait for it to serve.
func (m *member) start() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.life != nil {
		return
	}
	m.note("starting")
	m.data.PowerOn()
	m.control.PowerOn()
	l := &life{member: m, stopping: make(chan struct{}), sick: m.full}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	m.life = l
	m.disk.SetHook(l.beforeDiskOp)
	data, control := m.data.Process(), m.control.Process()
	route := func(address string) simnet.Process {
		if strings.HasPrefix(address, controlNet) {
			return control
		}
		return data
	}
	cfg := node.Config{
		Settings: m.settings, FS: m.disk.Mount(), ReadFile: crypttest.ReadFile, Random: l, Logger: slog.New(slog.NewTextHandler(l, nil)),
		Listen: func(address string) (net.Listener, error) { return route(address).Listen(address) },
		Dial: func(ctx context.Context, address string) (net.Conn, error) {
			conn, err := route(address).Dial(ctx, address)
			if err == nil && m.cluster.tap != nil && route(address) == data {
				conn = m.cluster.tap(conn, address)
			}
			return conn, err
		},
	}
	if m.cluster.tier != nil {
		cfg.Objects = m.cluster.tier.store
	}
	m.cluster.running.Go(func() { l.run(cfg) })
}

func (l *life) run(cfg node.Config) {
	n, err := node.Start(l.ctx, cfg)
	if err != nil {
		l.exit("did not start", err)
		return
	}
	l.mu.Lock()
	l.node = n
	l.mu.Unlock()
	l.cluster.running.Go(func() { l.watch(n) })
	defer l.cluster.countWork(n)
	select {
	case <-l.ctx.Done():
		n.Kill()
	case <-n.Done():
		err := n.Err()
		_ = n.Close() // What it gave up for is the error that matters.
		l.exit("gave up", err)
	case <-l.stopping:
		l.exit("stopped", n.Close())
	}
}

// exit ends a process that has come to its own end.
func (l *life) exit(how string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		return
	}
	if err != nil && !l.sick {
		l.cluster.history.Add(sim.Stuck{Why: fmt.Sprintf("node %d %s: %v", l.id, how, err)})
	}
	l.note("%s: %v", how, err)
	l.endProcess(kill)
}

// revive does as a service manager would: it starts a process, in place of one that says that its disk has failed.
func (m *member) revive() {
	m.mu.Lock()
	l := m.life
	excused := l != nil && l.sick
	m.mu.Unlock()
	if n := m.serving(); excused && n != nil && (n.Err() != nil || n.Dirs().FirstOffline() != nil) {
		m.end(stop)
	}
	m.start()
}

// serving returns the node if there is one that has started.
func (m *member) serving() *node.Node {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.life == nil {
		return nil
	}
	return m.life.node
}

// end is a clean stop, a kill or a power cut. It returns once the process is gone.
func (m *member) end(how faultKind) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if l := m.life; how == stop && l != nil && l.node != nil {
		m.cluster.inflict(stop, "node %d", m.id)
		close(l.stopping)
		m.mu.Unlock()
		select {
		case <-l.ctx.Done():
		case <-time.After(stopLimit):
		}
		m.mu.Lock()
	}
	if how == stop {
		how = kill
	}
	if m.life != nil || how == cutPower {
		m.cluster.inflict(how, "node %d", m.id)
		m.endProcess(how)
	}
}

// endProcess takes the network first, so that nobody hears from a process that has lost its disk.
func (m *member) endProcess(how faultKind) {
	if how == cutPower {
		m.data.PowerCut()
		m.control.PowerCut()
		m.disk.PowerCut()
	} else {
		m.data.Crash()
		m.control.Crash()
		m.disk.Kill()
	}
	if m.life != nil {
		m.life.cancel()
		m.life = nil
	}
}

func (l *life) beforeDiskOp(op simdisk.Op) error {
	if err := l.faultOfDir(op); err != nil || !op.Kind.Mutates() {
		return err
	}
	isSync := op.Kind == simdisk.OpSync || op.Kind == simdisk.OpSyncDir
	l.mu.Lock()
	defer l.mu.Unlock()
	// Only syncs take time: other operations run under mutexes, and a wait for one stops the clock.
	if isSync && l.slowestSync > 0 {
		delay := time.Duration(l.dice.Int64N(int64(l.slowestSync)))
		l.mu.Unlock()
		time.Sleep(delay)
		l.mu.Lock()
	}
	if l.ctx.Err() != nil || l.trap.kind == failSync && !isSync {
		return nil
	}
	if l.trap.after--; l.trap.after != 0 {
		return nil
	}
	l.cluster.inflict(l.trap.kind, "node %d, at %s %s", l.id, op.Kind, op.Path)
	if l.trap.kind == failSync {
		l.sick = true
		return syscall.EIO
	}
	l.endProcess(l.trap.kind)
	return nil
}

// Read is the node's randomness.
func (l *life) Read(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range p {
		p[i] = byte(l.dice.Uint32())
	}
	return len(p), nil
}

// Write takes the node's log. What a dead process has to say is noise.
func (l *life) Write(line []byte) (int, error) {
	if l.ctx.Err() == nil {
		_, text, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
		l.note("%s", text)
	}
	return len(line), nil
}
