package herder

import (
	"context"
	"errors"
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/connect/internal/settings"
	"github.com/klamm-io/klamm/internal/sleep"
	"github.com/klamm-io/klamm/klammtest"
)

func TestAJoinEndsWhenOnlyTheCoordinatorIsOutOfReach(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	addrs := klammtest.Start(t, klammtest.WithNodes(3)).Addrs()
	without := func(cut string) *Herder {
		client, err := kgo.NewClient(kgo.SeedBrokers(addrs...), kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
			if address == cut {
				return nil, &net.OpError{Op: "dial", Err: errors.New("cut off")}
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		}))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(client.Close)
		return &Herder{client: client, worker: &settings.Worker{GroupID: "g", SessionTimeout: 400 * time.Millisecond}}
	}
	whole := without("")
	for !whole.reachesCoordinator(ctx) {
		if !sleep.For(ctx, backoff(0)) {
			t.Fatal("the coordinator was never reached")
		}
	}
	found := kadm.NewClient(whole.client).FindGroupCoordinators(ctx, "g")["g"]
	if found.Err != nil {
		t.Fatal(found.Err)
	}
	joining, lost := context.WithCancel(ctx)
	defer lost()
	without(net.JoinHostPort(found.Host, strconv.Itoa(int(found.Port)))).watchContact(joining, lost)
	if ctx.Err() != nil {
		t.Error("the worker kept its jobs")
	}
}
