package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/metadata"
)

func TestAControllerJoinsVotesAndRetires(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1)
	first, broker, joiner := f.start(1, bothRoles), f.start(2, roleBroker), f.start(3, roleController)
	ready(first, broker, joiner)
	sh := f.shell(2)
	sh.statusOnce(func(s clusterStatus) bool { return s.Healthy && len(s.Quorum.Observers) == 2 })

	sh.run("quorum", "add", "9").fails(exitFailure, "node 9 does not follow the quorum")
	sh.run("quorum", "add", "2").fails(exitFailure, "must have controller in process.roles")
	sh.run("quorum", "add", "three").fails(exitUsage, `not "three"`)
	sh.run("quorum", "remove", "1").fails(exitFailure, "only voter")
	sh.run("quorum", "remove", "9").fails(exitFailure, "not in the quorum")
	sh.run("quorum", "add", "3").prints("Node 3 is a voter now. The voters are 1,3.\n")
	sh.run("quorum", "add", "3").prints("Node 3 is a voter already. The voters are 1,3.\n")
	sh.run("cluster", "unregister", "3").fails(exitFailure, "klamm quorum remove 3")
	if got := decodeOutput[voterChange](sh.run("quorum", "remove", "3", "--json")); !got.Changed || brokersCell(got.Voters) != "1" {
		t.Errorf("remove gave %+v", got)
	}
	sh.run("cluster", "unregister", "3").fails(exitFailure, "node 3 is running")
	joiner.stop().ok()
	broker.stop().ok()

	sh = f.shell(1)
	sh.statusOnce(func(s clusterStatus) bool { return s.Brokers[1].State == brokerFenced })
	sh.run("cluster", "unregister", "2").prints("Unregistered broker 2.\n")
	sh.run("cluster", "unregister", "3").prints("Unregistered controller 3.\n")
	if status := sh.statusOnce(isHealthy); len(status.Brokers) != 1 {
		t.Errorf("the brokers are %+v", status.Brokers)
	}
}

func TestRemoveKeepsAMajority(t *testing.T) {
	heard := func(id int32, silentMillis int64) admin.QuorumMember {
		return admin.QuorumMember{ID: id, SilentMillis: &silentMillis}
	}
	q := &admin.Quorum{Voters: []admin.QuorumMember{heard(1, 0), heard(2, 50), heard(3, 60000)}}
	if _, err := removeVoter(t.Context(), nil, q, 2); err == nil || !strings.Contains(err.Error(), "does not hear from 3") {
		t.Errorf("removing one of two live voters gave %v", err)
	}
}

func TestRecoverRevivesAQuorumThatLostItsMajority(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 2)
	quick := []string{"controlled.shutdown.enable=false", "controller.quorum.fetch.timeout.ms=300"}
	survivor, lost := f.start(1, bothRoles, quick...), f.start(2, roleController, quick...)
	ready(survivor, lost)
	sh := f.shell(1)
	sh.pipe("hello\n", "produce", "t").ok()
	recoverFrom := func(args ...string) exit { return execute(t, nil, append([]string{"quorum", "recover"}, args...)...) }
	recoverFrom(f.dataDir(1), "--yes").fails(exitFailure, "a node is running")
	lost.stop().ok()
	survivor.stop().ok()
	if err := os.RemoveAll(filepath.Join(f.dataDir(2), metadata.LogName)); err != nil {
		t.Fatal(err)
	}

	recoverFrom(f.dataDir(2), "--yes").fails(exitFailure, "not the data directory of a controller")
	for range 2 {
		recoverFrom(f.dataDir(1)).shows("Voters: 1,2", "Last entry: term").fails(exitFailure, "nothing was changed", "--yes", "acknowledged records")
	}
	recoverFrom(f.dataDir(1), "--json").shows(`"voters": [ 1, 2 ]`).fails(exitFailure, "nothing was changed")
	found := decodeOutput[recovery](recoverFrom(f.dataDir(1), "--yes", "--json").notes("now the only voter"))
	if found.ClusterID == "" || brokersCell(found.Voters) != "1,2" || found.Term == 0 || found.Index == 0 {
		t.Errorf("the log was found as %+v", found)
	}
	ready(f.start(1, bothRoles, quick...))
	sh.run("consume", "t").prints("hello\n")
	ready(f.start(2, roleController, quick...))
	sh.statusOnce(func(s clusterStatus) bool { return s.Healthy && len(s.Quorum.Voters) == 2 })
}
