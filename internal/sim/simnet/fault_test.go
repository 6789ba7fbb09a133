package simnet_test

import (
	"context"
	"io"
	"net"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/sim/simnet"
)

func (r rig) dialing(t *testing.T) <-chan error {
	t.Helper()
	return blocked(t, func() error {
		_, err := r.clientHost.Dial(t.Context(), "tcp", serverAddr)
		return err
	})
}

func reading(t *testing.T, c net.Conn) <-chan error {
	t.Helper()
	return blocked(t, func() error { return read(c) })
}

func staySilent(t *testing.T, calls ...<-chan error) {
	t.Helper()
	time.Sleep(time.Minute)
	for _, call := range calls {
		equal(t, len(call), 0)
	}
}

func TestCutHoldsOneWayUntilHealed(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		r.network.Cut(r.clientHost, r.serverHost)
		wantErr(t, write(r.server, 1), nil)
		wantErr(t, read(r.client), nil)
		wantErr(t, write(r.client, 1), nil)
		wantErr(t, r.client.Close(), nil)
		wantErr(t, write(r.server, 1), nil)
		held, dial := reading(t, r.server), r.dialing(t)
		staySilent(t, held, dial)

		r.network.Heal(r.clientHost, r.serverHost)
		wantErr(t, <-held, nil)
		wantErr(t, <-dial, nil)
		equal(t, read(r.server), io.EOF)
	})
}

func TestPartitionHidesACrash(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		r.network.Partition([]*simnet.Host{r.clientHost}, []*simnet.Host{r.serverHost})
		r.serverHost.Crash()
		held, dial := reading(t, r.client), r.dialing(t)
		staySilent(t, held, dial)
		r.network.HealAll()
		wantErr(t, <-held, syscall.ECONNRESET)
		wantErr(t, <-dial, syscall.ECONNREFUSED)
	})
}

func TestHangingDialEnds(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		r.network.Cut(r.serverHost, r.clientHost)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := r.clientHost.Dial(ctx, "tcp", serverAddr)
		wantErr(t, err, context.DeadlineExceeded)
		wantErr(t, <-r.dialing(t), syscall.ETIMEDOUT)
		dial := r.dialing(t)
		r.clientHost.Crash()
		wantErr(t, <-dial, syscall.ENETDOWN)
	})
}

func TestPowerCutIsSilent(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		start, idle := time.Now(), r.dial(t)
		r.serverHost.PowerCut()
		wantErr(t, r.server.Close(), nil)
		wantErr(t, write(r.client, 1), nil)
		asked, waiting, dial := reading(t, r.client), reading(t, idle), r.dialing(t)
		time.Sleep(time.Second)
		equal(t, len(asked)+len(waiting)+len(dial), 0)

		r.serverHost.PowerOn()
		wantErr(t, <-asked, syscall.ECONNRESET)
		wantErr(t, <-dial, syscall.ECONNREFUSED)
		equal(t, time.Since(start), time.Second)
		wantErr(t, <-waiting, syscall.ECONNRESET)
		equal(t, time.Since(start), 15*time.Second)
	})
}

func TestDeadProcessCannotListenOrDial(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		dead := r.clientHost.Process()
		r.clientHost.Crash()
		_, err := dead.Dial(t.Context(), serverAddr)
		wantErr(t, err, syscall.ENETDOWN)
		_, err = dead.Listen(":1")
		wantErr(t, err, syscall.ENETDOWN)
		_, err = r.clientHost.Process().Dial(t.Context(), serverAddr)
		wantErr(t, err, nil)
	})
}

func TestDelaysAreSeededAndKeepOrder(t *testing.T) {
	const least, most = 10 * time.Millisecond, 50 * time.Millisecond
	run := func() (took []time.Duration) {
		withRig(t, func(t *testing.T, r rig) {
			r.network.SetDelay(r.clientHost, r.serverHost, least, most)
			for range 20 {
				start, got := time.Now(), make([]byte, 4)
				for _, b := range []byte("abcd") {
					_, err := r.client.Write([]byte{b})
					wantErr(t, err, nil)
				}
				_, err := io.ReadFull(r.server, got)
				wantErr(t, err, nil)
				equal(t, string(got), "abcd")
				took = append(took, time.Since(start))
			}
		})
		return took
	}
	took := run()
	equal(t, least <= slices.Min(took) && slices.Min(took) < slices.Max(took) && slices.Max(took) <= most, true)
	equal(t, slices.Equal(took, run()), true)
}

func TestLostReplyFollowsADeliveredRequest(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		r.network.LoseReplies(r.clientHost, r.serverHost, 1)
		wantErr(t, write(r.client, 1), nil)
		synctest.Wait()
		wantErr(t, read(r.server), nil)
		wantErr(t, write(r.server, 1), syscall.ECONNRESET)
		wantErr(t, read(r.client), syscall.ECONNRESET)
	})
}
