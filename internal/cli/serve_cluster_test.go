package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/node"
	"github.com/klamm-io/klamm/internal/sleep"
)

const bothRoles = "broker,controller"

func TestServeSaysWhatItWaitsForAndCanBeInterrupted(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 3)
	waiting := f.start(1, bothRoles, "controller.quorum.fetch.timeout.ms=10")
	sleep.For(t.Context(), 500*time.Millisecond) // Its log cannot be read until it has ended.
	waiting.stop().notes("waiting for the metadata quorum", "does not answer", "stopped before the node was ready").prints("")
}

func TestASecondSignalSkipsTheHandOver(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1)
	patient := "broker.session.timeout.ms=600000"
	controller, first, second := f.start(1, roleController, patient), f.start(2, roleBroker, patient), f.start(3, roleBroker, patient)
	if text := announced(controller, "}"); !strings.Contains(text, `"roles":["controller"]`) {
		t.Errorf("the controller announced %s", text)
	}
	ready(first, second)
	f.shell(2).statusOnce(func(s clusterStatus) bool { return s.Healthy && len(s.Brokers) == 2 })
	controller.stop().notes("every log is synced")

	// With no controller, the hand-over would last for the whole session.
	second.interrupt()
	second.hurry.ask()
	second.wait().endsWith("stopped at once by a second signal")
}

func TestServeEndsWithTheCauseWhenItsNodeIsSuperseded(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1)
	controller, broker := f.start(1, bothRoles), f.start(2, roleBroker, "broker.heartbeat.interval.ms=50")
	ready(controller, broker)
	f.shell(1).run("cluster", "unregister", "2").fails(exitFailure, "broker 2 is running")
	f.shell(1).run("cluster", "unregister", "2", "--force").prints("Unregistered broker 2.\n")
	broker.wait().endsWith("node 2 has stopped: ", "regist")

	stranger := newFleet(t, 1)
	ready(stranger.start(1, roleController))
	stranger.dir = f.dir
	stranger.start(2, roleBroker).wait().endsWith("are of cluster")
}

func TestStatusBlamesOnlyTheBrokerThatAdvertisesAnothersAddress(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1)
	ready(f.start(1, bothRoles), f.start(2, roleBroker))
	sh := f.shell(1)
	taken := sh.statusOnce(func(s clusterStatus) bool { return len(s.Brokers) == 2 }).Brokers[0].Address
	ready(f.start(3, roleBroker, "advertised.listeners=PLAINTEXT://"+taken))
	status := sh.statusOnce(func(s clusterStatus) bool { return len(s.Brokers) == 3 })
	want := "broker 3 does not answer at " + taken + ": that is broker 1; check advertised.listeners"
	if got := strings.Join(status.Problems, "\n"); got != want {
		t.Errorf("the problems are %q, want %q", got, want)
	}
}

func TestAQuorumCallToAClientListenerNamesTheMistake(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1)
	ready(f.start(1, bothRoles))
	clients := f.shell(1).statusOnce(func(s clusterStatus) bool { return s.Healthy }).Brokers[0].Address
	conn, err := node.QuorumConn(clients, config.Client{})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := conn.Call(t.Context(), nil); err == nil || !strings.Contains(err.Error(), "not a controller listener") {
		t.Errorf("the call failed with %v, which should name the likely cause", err)
	}
}
