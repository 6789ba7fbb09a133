package sim_test

import (
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/sim"
)

// longestDelay is how long the network holds a request that no transaction releases.
const longestDelay = 4 * time.Second

var (
	errPaused  = errors.New("it is paused")
	errCrashed = errors.New("it crashed")
)

// mishap reports whether something befalls the processor now.
func (p *processor) mishap(oneIn int) bool { return p.oneIn(oneIn) && !isClosed(p.clients.winding) }

// interrupt may stop a processor in the middle of a transaction, with some steps left.
func (p *processor) interrupt(t sim.Begun, left []func() error) error {
	switch p.rng.IntN(32) {
	case 0, 1, 2:
		p.inflict("pause of a processor", "%s", p.name)
		woken := make(chan struct{})
		p.station.zombies = append(p.station.zombies, woken)
		p.asking.Go(func() {
			defer p.hangUp()
			select {
			case <-woken:
				p.haunt(t, left)
			case <-p.clients.ctx.Done():
			}
		})
		return errPaused
	case 3:
		p.inflict("crash of a processor", "%s", p.name)
		return errCrashed
	case 4:
		p.inflict("stall of a processor", "%s", p.name)
		time.Sleep(p.timeout + p.upTo(3*overdueSearch))
		p.stalled = true
	}
	return nil
}

// wakeZombies is for a processor that has just been given its epoch.
func (s *station) wakeZombies() {
	for _, woken := range s.zombies {
		close(woken)
	}
	s.zombies = nil
}

// haunt finishes a transaction after a successor has started, whatever the brokers say.
func (p *processor) haunt(t sim.Begun, left []func() error) {
	p.fenced, p.patience = true, min(p.patience, callLimit)
	if p.oneIn(2) {
		p.station.awaitRelease(p.upTo(longestDelay))
	}
	for _, step := range left {
		p.tally.add("zombies: writes answered with "+briefly(step()), 1)
	}
	if isFencing(p.conclude(t, !p.oneIn(4))) {
		p.tally.add(fencedZombies, 1)
	}
}

// delay has a request arrive later, on another connection.
func (p *processor) delay(to sim.Partition, request kmsg.Request, longest time.Duration) {
	name := kmsg.NameForKey(request.Key())
	p.inflict(faultKind("delayed "+name), "of %s at epoch %d", p.name, p.epoch)
	late, limit := p.newCaller(p.name+", delayed", p.rng), p.upTo(longest)
	p.asking.Go(func() {
		defer late.hangUp()
		p.station.awaitRelease(limit)
		_, err := late.call(to, request)
		p.tally.add("delayed: "+name+" answered with "+briefly(err), 1)
	})
}

// awaitRelease waits until one of the station's transactions is about to end, which is when a stray does most harm.
func (s *station) awaitRelease(limit time.Duration) {
	select {
	case <-s.release:
	case <-time.After(limit):
	}
}

// releaseDelayed lets some delayed requests and a read go, and gives them time to arrive.
func (s *station) releaseDelayed(rng *rand.Rand) {
	released := false
	for rng.IntN(4) > 0 {
		select {
		case s.release <- struct{}{}:
			released = true
		case s.releaseMarkers <- struct{}{}:
			released = true
		case s.peek <- struct{}{}:
			released = true
		default:
		}
	}
	if released {
		time.Sleep(time.Duration(rng.IntN(50)) * time.Millisecond)
	}
}

// markerTap is a broker's connection to another, on which the network may hold up a request for markers.
// The connection is then dead to the sender, and the request arrives when the sender has long moved on.
type markerTap struct {
	net.Conn
	*pipeline
	address string
	dead    atomic.Bool
}

func (t *markerTap) Write(frame []byte) (int, error) {
	const keyAt = 4
	if t.dead.Load() {
		return len(frame), nil
	}
	if len(frame) < keyAt+2 || int(binary.BigEndian.Uint32(frame)) != len(frame)-keyAt || kmsg.Key(binary.BigEndian.Uint16(frame[keyAt:])) != kmsg.WriteTxnMarkers {
		return t.Conn.Write(frame)
	}
	dice := rand.New(rand.NewPCG(t.markerDice.Add(1), 0))
	if dice.Int32N(100) >= t.markerPercent.Load() {
		return t.Conn.Write(frame)
	}
	t.dead.Store(true)
	t.inflict(delayedMarkers, "from %s to %s", t.LocalAddr(), t.address)
	held, limit := slices.Clone(frame), time.Duration(dice.Int64N(int64(longestDelay)))
	t.running.Go(func() { t.deliver(held, limit) })
	if dice.IntN(8) == 0 {
		return len(frame), nil
	}
	return 0, &net.OpError{Op: "write", Net: "tcp", Err: syscall.ECONNRESET}
}

func (t *markerTap) deliver(frame []byte, limit time.Duration) {
	select {
	case <-t.releaseMarkers:
	case <-time.After(limit):
	}
	conn, err := impatient(t.clients.host.Dial)(context.Background(), "tcp", t.address)
	if err == nil {
		_, err = exchange(conn, frame)
		_ = conn.Close() // It may have been reset.
	}
	if t.note("delayed markers reach %s: %v", t.address, err); err == nil {
		t.tally.add(lateMarkers, 1)
	}
}
