package cli

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/klammtest"
)

func TestStatusAndElectionsFollowAClusterDownAndUp(t *testing.T) {
	t.Parallel()
	c, sh := startNodes(t, 3, klammtest.WithTopic("t", 3), klammtest.WithTopic("strict", 1))
	sh.run("topic", "alter", "strict", "-c", "min.insync.replicas=3").ok()
	sh.run("topic", "create", "lone", "-p", "3", "-r", "1").ok()
	healthy := sh.statusOnce(func(s clusterStatus) bool { return s.Healthy && s.Partitions.Total == 7 })
	sh.run("cluster", "status").shows("Health: healthy", "klamm.version 4", "7 in 3 topics; 0 under-replicated", "leader", "voter").ok()
	sh.run("partition", "elect", "--all").prints("Nothing to do: each partition has its preferred leader.\n")

	down := healthy.Quorum.Leader%3 + 1
	c.Stop(down)
	status := sh.statusOnce(func(s clusterStatus) bool { return s.Brokers[down-1].State == brokerFenced && s.Partitions.Offline > 0 })
	if want := (admin.PartitionCounts{Topics: 3, Total: 7, UnderReplicated: 4, UnderMinISR: 1, Offline: 1}); status.Partitions != want {
		t.Errorf("the partitions are %+v, want %+v", status.Partitions, want)
	}
	if worst := status.Troubled; worst[0].Topic != "lone" || worst[0].Leader != nil || worst[1].State != admin.UnderMinISR {
		t.Errorf("the troubled partitions are %+v", worst)
	}
	sh.run("cluster", "status").shows("not healthy", "fenced", "under-min-isr").
		fails(exitFailure, fmt.Sprintf("broker %d is fenced", down), "1 partition offline", "1 partition under min", "4 partitions under-replicated")
	sh.run("topic", "describe", "lone", "strict").shows("ELIGIBLE OFFLINE").notes("their partitions have no leader")
	if p := sh.describe("strict").Partitions[0]; brokersCell(p.Eligible) != fmt.Sprint(down) || brokersCell(p.Offline) != fmt.Sprint(down) {
		t.Errorf("the partition is %+v", p)
	}
	sh.run("partition", "elect", "t").fails(exitFailure, fmt.Sprintf("preferred leader, broker %d, is down", down))
	sh.run("cluster", "unregister", fmt.Sprint(down)).fails(exitFailure, "still has 5 replicas", "cluster drain", "is a voter")
	sh.run("cluster", "unregister", "9").fails(exitFailure, "no broker or controller has the id 9")

	c.Restart(down)
	sh.statusOnce(isHealthy)
	elected := decodeOutput[[]election](sh.run("partition", "elect", "t", "--json"))
	if len(elected) != 1 || *elected[0].Leader != down || *elected[0].From == down || c.Leader("t", elected[0].Partition) != down {
		t.Errorf("the elections were %+v", elected)
	}
}

func TestStatusIsUsefulWithoutAController(t *testing.T) {
	t.Parallel()
	c, sh := startNodes(t, 2, klammtest.WithTopic("t", 2), klammtest.WithConfig("controller.quorum.fetch.timeout.ms", "300"))
	leader := sh.statusOnce(isHealthy).Quorum.Leader
	c.Kill(leader)
	sh.run("cluster", "status", "--timeout", "1s").shows("Controller: none", "2 in 1 topic", "unreachable").
		fails(exitFailure, "no active controller", fmt.Sprintf("broker %d does not answer", leader), "1 partition led by")
}

func TestAnUncleanElectionWarnsAndLosesRecords(t *testing.T) {
	t.Parallel()
	c, sh := startNodes(t, 5, klammtest.WithTopic("t", 1))
	sh.run("partition", "reassign", "t", "--to", "4,5", "--wait").ok()
	sh.pipe("kept\n", "produce", "t").ok()
	c.Stop(5)
	sh.pipe("lost\n", "produce", "t").ok()
	c.Stop(4)
	sh.statusOnce(func(s clusterStatus) bool { return s.Partitions.Offline == 1 })
	sh.run("partition", "elect", "t", "--unclean").endsWith("none of its replicas, on 4,5")
	c.Restart(5)
	sh.run("partition", "elect", "t", "-p", "0", "--unclean").notes("can lose records").shows("t 0 - 5")
	sh.run("consume", "t").prints("kept\n")
}

func TestUpgradeRaisesTheLevelOfOldData(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(unpack(t, "../node/testdata/format1/data.tar.gz"), "data")
	text := announced(startServe(t, "--listen", anyLoopbackPort, "--http", "", "--data-dir", dir), "  durability")
	sh := shell{t, regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(text)}
	sh.run("cluster", "status").shows("klamm.version 1; the brokers support 4").ok()
	sh.run("cluster", "upgrade", "--dry-run").prints("The cluster can go from klamm.version 1 to 4. Nothing was changed.\n")
	sh.run("cluster", "upgrade", "--level", "99").fails(exitFailure, "from klamm.version 1 to 99", "INVALID_UPDATE_VERSION")
	sh.run("cluster", "upgrade").prints("Raised klamm.version from 1 to 4.\n")
	sh.run("cluster", "upgrade").prints("The cluster is at klamm.version 4 already.\n")
	sh.run("cluster", "upgrade", "--level", "1").fails(exitFailure, "cannot be lowered")
}

func unpack(t *testing.T, archive string) string {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	file, err := os.Open(archive)
	check(err)
	defer func() { _ = file.Close() }()
	unzipped, err := gzip.NewReader(file)
	check(err)
	dir := t.TempDir()
	for files := tar.NewReader(unzipped); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return dir
		}
		check(err)
		if path := filepath.Join(dir, header.Name); header.Typeflag == tar.TypeReg {
			content, err := io.ReadAll(files)
			check(errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)))
		}
	}
}

func TestEveryBrokerKnowsAChangeWhenItsCommandEnds(t *testing.T) {
	t.Parallel()
	c, sh := startNodes(t, 3)
	for i := range 5 {
		topic := fmt.Sprint("t", i)
		sh.run("topic", "create", topic).ok()
		for _, addr := range c.Addrs() {
			shell{t, addr}.run("topic", "list").shows(topic).ok()
		}
	}
}
