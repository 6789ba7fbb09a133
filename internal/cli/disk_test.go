package cli

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// replicasByDir returns the partitions of topic t in each of broker 1's directories.
func (s shell) replicasByDir() string {
	var all [][]int32
	for _, d := range decodeOutput[[]dataDir](s.run("disk", "list", "1", "--json")) {
		var held []int32
		for _, r := range d.Replicas {
			held = append(held, r.Partition)
		}
		all = append(all, held)
	}
	return fmt.Sprint(all)
}

func TestDiskCommands(t *testing.T) {
	t.Parallel()
	f := newFleet(t, 1)
	a, b := filepath.Join(f.dir, "a"), filepath.Join(f.dir, "b")
	node := f.start(1, roleBroker+","+roleController, "log.dirs="+a+","+b)
	ready(node)
	defer node.stop()
	s := f.shell(1)
	want := func(dirs string) {
		t.Helper()
		if got := s.replicasByDir(); got != dirs {
			t.Fatalf("the directories hold %s, want %s", got, dirs)
		}
	}
	s.run("topic", "create", "t", "-p", "2").ok()
	s.pipe("x\n", "produce", "t").ok()

	s.run("disk", "move", "1", "t", "--to", b+"/", "--throttle", "10MB").notes("in place")
	want("[[] [0 1]]")
	s.run("disk", "drain", "1", b, "--dry-run").shows(b, a)
	want("[[] [0 1]]")
	s.run("disk", "drain", "1", b, "--wait").notes("Cordoned", "Put 2 replicas in place")
	want("[[0 1] []]")
	s.run("disk", "list").shows("cordoned", "online")
	s.run("disk", "move", "1", "t", "--to", b).fails(1, "is cordoned")
	s.run("disk", "drain", "1", a).fails(1, "takes another directory")
	s.run("disk", "move", "1", "t", "--to", "/nowhere").fails(1, "has no directory")
	s.run("disk", "move", "1", "t", "-p", "7", "--to", a).fails(1, "has no replica")
	s.run("disk", "move", "2", "t", "--to", a).fails(1, "broker 2 is not running")
	s.run("disk", "move", "1", "t").fails(2, "--to")
	s.run("disk", "uncordon", "1", b).ok()

	plan := fmt.Sprintf(`{"partitions":[{"topic":"t","partition":1,"replicas":[1],"log_dirs":[%q]}]}`, b)
	s.pipe(strings.Replace(plan, b, "/nowhere", 1), "partition", "reassign", "--file", "-").fails(1, "no such directory")
	s.pipe(plan, "partition", "reassign", "--file", "-", "--wait").shows("DIRECTORIES", b)
	want("[[0] [1]]")
}

func TestADrainSpreadsReplicasByFreeSpace(t *testing.T) {
	dirs := []dataDir{
		{Path: "/a", State: dirOnline, Replicas: []dirReplica{{Partition: 0, SizeBytes: 30}, {Partition: 1, SizeBytes: 50}, {Partition: 2, SizeBytes: 10}, {Partition: 3, Future: true}}},
		{Path: "/b", State: dirOnline, FreeBytes: 70, TotalBytes: 100, Replicas: []dirReplica{{Partition: 3}}},
		{Path: "/c", State: dirOnline, FreeBytes: 45, TotalBytes: 100},
		{Path: "/d", State: dirCordoned, FreeBytes: 100, TotalBytes: 100},
	}
	moves, err := new(relocation).planDrain(dirs, "/a")
	var got []string
	for _, m := range moves {
		got = append(got, m.To)
	}
	if err != nil || fmt.Sprint(got) != "[/c /b /b /b]" {
		t.Errorf("the replicas go to %q: %v", got, err)
	}
	if _, err := (&relocation{to: "/b"}).planDrain(dirs, "/a"); err == nil || !strings.Contains(err.Error(), "no room") {
		t.Errorf("90 bytes went into 70: %v", err)
	}
}
