package overview

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/admin"
)

func TestTroubleWithDisksAndRegistrations(t *testing.T) {
	one := admin.Registration{ID: 1}
	s := survey{
		roster: admin.Roster{Brokers: []admin.Registration{one}}, quorum: new(admin.Quorum),
		health: admin.PartitionHealth{Replicas: map[int32]int{1: 3, 7: 1}},
		brokers: []probe{{Registration: one, dirs: kadm.DescribedLogDirs{
			"/a": {Dir: "/a", Err: kerr.KafkaStorageError, TotalBytes: -1, UsableBytes: -1},
			"/b": {Dir: "/b", TotalBytes: 1000, UsableBytes: 50},
			"/c": {Dir: "/c", TotalBytes: 1000, UsableBytes: 51},
			"/d": {Dir: "/d", TotalBytes: -1, UsableBytes: -1},
		}}},
	}
	want := []string{
		"the directory /a of broker 1 has failed, and its replicas are offline",
		"the disk under /b of broker 1 is 95% full",
		"broker 7 is missing: it has replicas, but is not registered",
	}
	v := s.view()
	if !slices.Equal(v.Problems, want) {
		t.Errorf("the problems are %q, want %q", v.Problems, want)
	}
	if got, want := v.Brokers[0].Disks, []disk{{"/a", true, 0, -1}, {"/b", false, 95, 50}, {"/c", false, 94, 51}, {"/d", false, 0, -1}}; !slices.Equal(got, want) {
		t.Errorf("the disks are %v, want %v", got, want)
	}
}
