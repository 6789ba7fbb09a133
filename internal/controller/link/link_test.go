package link

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/quorum"
	"github.com/klamm-io/klamm/internal/sim/simnet"
	"github.com/klamm-io/klamm/internal/wire"
)

// rig is the link of node 9, and scripted controllers.
type rig struct {
	*Link
	t       *testing.T
	network *simnet.Network
	began   time.Time

	mu      sync.Mutex
	leader  quorum.Leadership
	changed chan struct{}
}

func settings() *config.Broker {
	return &config.Broker{
		NodeID: 9, HeartbeatInterval: 500 * time.Millisecond, ControllerTimeout: 30 * time.Second, DialTimeout: time.Second,
		MaxRequestBytes: 1 << 20, RequestMemoryBytes: 1 << 20, ConnectionMaxIdle: time.Minute, ConnectionMaxStall: time.Minute,
	}
}

func withRig(t *testing.T, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, network: simnet.New(), began: time.Now(), leader: quorum.Leadership{NodeID: -1}, changed: make(chan struct{})}
		r.Link = New(Config{Quorum: r, Dial: r.host(9).Process().Dial, Settings: settings, Logger: slog.New(slog.DiscardHandler)})
		defer r.Close()
		test(t, r)
	})
}

func (r *rig) host(id int32) *simnet.Host { return r.network.Host(fmt.Sprintf("10.0.0.%d", id)) }

func (r *rig) Leader() (quorum.Leadership, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.leader, r.changed
}

func (r *rig) elect(id int32) {
	r.mu.Lock()
	defer r.mu.Unlock()
	close(r.changed)
	r.leader, r.changed = quorum.Leadership{NodeID: id, Address: fmt.Sprintf("10.0.0.%d:9093", id)}, make(chan struct{})
}

// script fills in a response.
type script func(context.Context, kmsg.Response)

func (script) Spec(*wire.Listener, int16) (wire.Spec, bool) {
	return wire.Spec{MaxBytes: 1 << 20}, true
}

func (s script) Handle(ctx context.Context, req *wire.Request, reply *wire.Reply) error {
	resp := kmsg.ResponseForKey(req.Key)
	resp.SetVersion(req.Version)
	s(ctx, resp)
	reply.Bytes = resp.AppendTo(append(reply.Bytes, 0))
	return nil
}

func (r *rig) serve(id int32, s script) {
	server := wire.NewServer(wire.Config{Handler: s, Settings: settings, MaxSockets: 100, Logger: slog.New(slog.DiscardHandler)})
	socket, err := r.host(id).Listen(":9093")
	equal(r.t, "listening", err, nil)
	server.Serve(&wire.Listener{Listener: socket, Controller: true})
	r.t.Cleanup(server.Close)
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

func silent(ctx context.Context, _ kmsg.Response) { <-ctx.Done() }

// answering answers heartbeats with errors, one each, and then with success.
func answering(errs ...error) script {
	return func(_ context.Context, resp kmsg.Response) {
		if beat, _ := resp.(*kmsg.BrokerHeartbeatResponse); len(errs) > 0 {
			beat.ErrorCode, errs = encodeError(&beat.UnknownTags, errs[0]), errs[1:]
		}
	}
}

// beat waits for up to 20 seconds.
func (r *rig) beat() error {
	ctx, cancel := context.WithTimeout(r.t.Context(), 20*time.Second)
	defer cancel()
	_, err := r.Heartbeat(ctx, controller.Heartbeat{})
	return err
}

func TestACallMovesToANewLeaderAtOnce(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.serve(1, silent)
		r.serve(3, answering())
		// First there is no leader, then one that hangs, then one that is down.
		for id := range int32(3) {
			time.AfterFunc(time.Duration(id+1)*time.Second, func() { r.elect(id + 1) })
		}
		equal(t, "error", r.beat(), nil)
		equal(t, "virtual wait", time.Since(r.began), 3*time.Second)
	})
}

func TestOnlyNotControllerIsRetried(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.serve(1, answering(kerr.NotController, kerr.NotController, kafkaerr.New(kerr.StaleBrokerEpoch, "superseded")))
		r.elect(1)
		err := r.beat()
		equal(t, "matches the code", errors.Is(err, kerr.StaleBrokerEpoch), true)
		equal(t, "message", err.Error(), "superseded")
	})
}

func TestACallEndsWithItsContextOrTheLink(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.serve(1, func(_ context.Context, resp kmsg.Response) { answering(kerr.NotController)(t.Context(), resp) })
		r.serve(2, silent)
		r.elect(1)
		err := r.beat()
		equal(t, "code", kafkaerr.Code(err), kerr.RequestTimedOut.Code)
		equal(t, "matches the last answer", errors.Is(err, kerr.NotController), false)
		r.elect(2)
		time.AfterFunc(time.Second, r.Close)
		equal(t, "ended by Close", errors.Is(r.beat(), context.Canceled), true)
		equal(t, "virtual wait", time.Since(r.began), 21*time.Second)
	})
}

func TestAnIdleCloseCostsNoTime(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.serve(1, answering())
		r.elect(1)
		equal(t, "error", r.beat(), nil)
		time.Sleep(time.Hour)
		equal(t, "error", r.beat(), nil)
		equal(t, "virtual wait", time.Since(r.began), time.Hour)
	})
}

func TestHeartbeatsPassStuckCalls(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.serve(1, func(ctx context.Context, resp kmsg.Response) {
			if resp.Key() != kmsg.BrokerHeartbeat.Int16() {
				<-ctx.Done()
			}
		})
		r.elect(1)
		for range 20 {
			go func() { _, _ = r.Forward(t.Context(), &kmsg.CreateTopicsRequest{}, Origin{}, nil) }()
			go func() { _, _ = r.AlterISR(t.Context(), controller.AlterISR{}) }()
		}
		synctest.Wait()
		equal(t, "error", r.beat(), nil)
		equal(t, "virtual wait", time.Since(r.began), 0)
	})
}

func TestProducerIDsComeFromReservedBlocksOnly(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		blocks := []kmsg.AllocateProducerIDsResponse{
			{ProducerIDStart: 10, ProducerIDLen: 2}, {ErrorCode: kerr.KafkaStorageError.Code}, {ProducerIDStart: 30}, {ProducerIDStart: 50, ProducerIDLen: 2},
		}
		r.serve(1, func(_ context.Context, resp kmsg.Response) {
			block, _ := resp.(*kmsg.AllocateProducerIDsResponse)
			*block, blocks = blocks[0], blocks[1:]
		})
		r.elect(1)
		for _, want := range []int64{10, 11, -1, 50, 51} {
			id, err := r.NextProducerID(t.Context())
			equal(t, "id", id, want)
			equal(t, "failed", err != nil, want < 0)
		}
	})
}
