package sim_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/sim"
	"github.com/klamm-io/klamm/internal/sim/simnet"
)

const (
	// steadyTopic is written and read throughout a run.
	steadyTopic      = "steady"
	steadyPartitions = 3
	retryDelay       = 25 * time.Millisecond
)

// clients is what the clients of one run share.
type clients struct {
	// ctx ends when the clients have had ample time to finish after the last fault.
	ctx     context.Context
	history *sim.History
	host    *simnet.Host
	// options override the settings that suit a lone node.
	options []kgo.Opt
	// slowdown stretches the clients' pauses and polls by a factor, if set.
	slowdown int
	// acks, if set, tells whoever is receiving at that moment of a partition's acknowledgement.
	acks chan int32
	// winding is closed to have the clients finish what they have begun.
	winding chan struct{}
	// acked and consumed are ends of steadyTopic's partitions.
	acked, consumed [steadyPartitions]atomic.Int64
}

func (c *clients) stuck(format string, args ...any) {
	c.history.Add(sim.Stuck{Why: fmt.Sprintf(format, args...)})
}

func (c *clients) stretch(d time.Duration) time.Duration {
	return d * time.Duration(max(c.slowdown, 1))
}

// pause reports whether there is more to do after it.
func (c *clients) pause(d time.Duration) bool {
	select {
	case <-time.After(c.stretch(d)):
		return true
	case <-c.winding:
		return false
	}
}

// slowConn makes each request take time. Without that, a client that retries at
// once would stop the virtual clock, and a failure would show as a hang.
type slowConn struct{ net.Conn }

func (c slowConn) Write(p []byte) (int, error) {
	time.Sleep(time.Millisecond)
	return c.Conn.Write(p)
}

func (c *clients) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := c.host.Dial(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	return slowConn{conn}, nil
}

func (c *clients) settings(options ...kgo.Opt) []kgo.Opt {
	return slices.Concat([]kgo.Opt{
		kgo.SeedBrokers(nodeAddr), kgo.Dialer(c.dial), kgo.DisableClientMetrics(),
		// Otherwise a node that stops during a handshake is taken for one that wants TLS.
		kgo.AlwaysRetryEOF(),
		kgo.RetryBackoffFn(func(int) time.Duration { return retryDelay }), kgo.MetadataMinAge(retryDelay),
	}, c.options, options)
}

func (c *clients) connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(c.settings(options...)...)
	if err != nil {
		panic(err)
	}
	return client
}

// encode pads a value to a size, so that batches straddle sectors and segments in many ways.
func encode(v sim.Value, padding int) []byte {
	return fmt.Appendf(nil, "%s %d %d %s", v.Producer, v.Serial, padding, strings.Repeat("x", padding))
}

// decode returns a Value that nobody sent unless the record is whole.
func decode(r *kgo.Record) sim.Placed {
	placed := sim.Placed{Offset: r.Offset, LeaderEpoch: r.LeaderEpoch}
	var padding int
	_, err := fmt.Sscan(string(r.Value), &placed.Value.Producer, &placed.Value.Serial, &padding)
	if err != nil || string(encode(placed.Value, padding)) != string(r.Value) {
		placed.Value = sim.Value{Producer: fmt.Sprintf("garbled %q", r.Value)}
	}
	return placed
}

// producer is an idempotent producer that never gives a record up.
type producer struct {
	*clients
	client *kgo.Client
	name   string
	rng    *rand.Rand
	serial int
}

func (c *clients) newProducer(name string, rng *rand.Rand) *producer {
	// zstd is left out: franz-go closes its decoders from a finalizer, which is fatal to a bubble.
	codecs := []kgo.CompressionCodec{kgo.NoCompression(), kgo.NoCompression(), kgo.NoCompression(), kgo.SnappyCompression()}
	return &producer{clients: c, name: name, rng: rng, client: c.connect(
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchMaxBytes(smallestSegment),
		kgo.ProducerLinger(0), kgo.UnknownTopicRetries(-1), kgo.ProducerBatchCompression(codecs[rng.IntN(len(codecs))]),
		kgo.ProducerOnDataLossDetected(func(topic string, partition int32) {
			c.stuck("the broker lost producer %s's place in %s-%d", name, topic, partition)
		}),
	)}
}

// send produces one record to a topic, which the history knows as p.Topic.
func (p *producer) send(topic string, to sim.Partition) {
	p.serial++
	value := sim.Value{Producer: p.name, Serial: p.serial}
	p.history.Add(sim.Sent{Partition: to, Value: value})
	record := &kgo.Record{Topic: topic, Partition: to.Index, Value: encode(value, p.rng.IntN(300))}
	p.client.Produce(context.Background(), record, func(r *kgo.Record, err error) {
		if err != nil {
			p.stuck("producing %v to %s: %v", value, to, err)
			return
		}
		p.history.Add(sim.Acked{Partition: to, Offset: r.Offset, Value: value})
		if topic == steadyTopic {
			raise(&p.acked[to.Index], r.Offset+1)
			select {
			case p.acks <- to.Index:
			default:
			}
		}
	})
}

func raise(end *atomic.Int64, to int64) {
	for {
		if old := end.Load(); old >= to || end.CompareAndSwap(old, to) {
			return
		}
	}
}

func (p *producer) finish() {
	if err := p.client.Flush(p.ctx); err != nil {
		p.stuck("producer %s did not finish: %v", p.name, err)
	}
	p.client.Close()
}

func (p *producer) run() {
	defer p.finish()
	// Past this, an outage would only pile up records that all take the same path.
	const maxBuffered = 40
	for more := true; more; more = p.pause(time.Duration(p.rng.IntN(60)) * time.Millisecond) {
		for n := p.rng.IntN(4); n >= 0 && p.client.BufferedProduceRecords() < maxBuffered; n-- {
			p.send(steadyTopic, sim.Partition{Topic: steadyTopic, Index: p.rng.Int32N(steadyPartitions)})
		}
	}
	// Every partition must take a write once the faults are over.
	for index := range int32(steadyPartitions) {
		p.send(steadyTopic, sim.Partition{Topic: steadyTopic, Index: index})
	}
}

// tail reads steadyTopic until it has all that was acknowledged before written was closed.
func (c *clients) tail(written <-chan struct{}) {
	poll := min(c.stretch(200*time.Millisecond), time.Second)
	client := c.connect(kgo.ConsumeTopics(steadyTopic), kgo.FetchMaxWait(poll))
	defer client.Close()
	for !c.caughtUp(written) {
		if c.ctx.Err() != nil {
			c.stuck("the consumer did not catch up")
			return
		}
		ctx, cancel := context.WithTimeout(c.ctx, poll)
		fetches := client.PollFetches(ctx)
		cancel()
		fetches.EachError(func(_ string, partition int32, err error) {
			if _, lost := errors.AsType[*kgo.ErrDataLoss](err); lost {
				c.stuck("the consumer of partition %d: %v", partition, err)
			}
		})
		fetches.EachRecord(func(r *kgo.Record) {
			c.history.Add(sim.Read{Partition: sim.Partition{Topic: steadyTopic, Index: r.Partition}, Record: decode(r)})
			c.consumed[r.Partition].Store(r.Offset + 1)
		})
	}
}

func (c *clients) caughtUp(written <-chan struct{}) bool {
	if !isClosed(written) {
		return false
	}
	for i := range steadyPartitions {
		if c.consumed[i].Load() < c.acked[i].Load() {
			return false
		}
	}
	return true
}
