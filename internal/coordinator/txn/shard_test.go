package txn

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/coordinatortest"
)

func (st *stage) initID(id string) error {
	reply := coordinator.NewReply[grant]()
	st.Do(func(s *coordinator.Step) {
		st.Machine.init(s, Init{ID: id, Producer: Nobody, TimeoutMs: 1000}, 7, grantReply{reply})
	})
	g, _ := coordinatortest.Answered(reply)
	return g.err
}

func TestRecordsAreInKafkasFormat(t *testing.T) {
	st := state{
		Producer: Producer{5, 2}, phase: 2, previous: Producer{5, 1}, nextID: noID, timeoutMs: 1000,
		partitions: []Partition{{"t", 0}, {"t", 1}}, startedMs: 3, updatedMs: 4, v2: true,
	}
	r := st.record("x")
	want := "0000 000178 : 0001 0000000000000005 0002 000003e8 02 02 0274 03 00000000 00000001 00 0000000000000004 0000000000000003 02 0008 0000000000000005 0202 0002"
	if got := fmt.Sprintf("%x:%x", r.Key, r.Value); got != strings.ReplaceAll(want, " ", "") {
		t.Errorf("got %s, want %s", got, want)
	}
	if back, err := decodeState(r); err != nil || fmt.Sprint(back) != fmt.Sprint(st) {
		t.Errorf("read back %v, %v", back, err)
	}
	for cut := 1; cut < len(r.Value); cut++ {
		if newShard(nil).Apply(coordinator.Record{Key: r.Key, Value: r.Value[:cut]}) == nil {
			t.Errorf("a value cut to %d bytes was taken", cut)
		}
	}
	if err := newShard(nil).Apply(coordinator.Record{Key: []byte{0, 9}, Value: []byte{1}}); err != nil {
		t.Errorf("a kind of record from a later release: %v", err)
	}
}

func TestAFullShardRefusesNewIDsUntilSomeExpire(t *testing.T) {
	st := newStage(t)
	if err := st.initID("old"); err != nil {
		t.Fatal(err)
	}
	st.Machine.bytes = maxShardBytes
	if known, fresh := st.initID("old"), st.initID("new"); known != nil || !errors.Is(fresh, kerr.PolicyViolation) {
		t.Fatalf("a known id got %v, and a new one %v", known, fresh)
	}
	st.Pass(8 * 24 * time.Hour)
	if err := st.initID("new"); err != nil {
		t.Fatal(err)
	}
}

func TestManyIDsExpireInSteps(t *testing.T) {
	st := newStage(t, "transactional.id.expiration.ms=1")
	for i := range 25_000 {
		if err := st.initID(fmt.Sprint(i)); err != nil {
			t.Fatal(err)
		}
	}
	st.Now = st.Machine.Deadline()
	if st.Do(st.Machine.Tick); len(st.Machine.ids) != 15_000 {
		t.Errorf("one step left %d ids", len(st.Machine.ids))
	}
	if st.Pass(0); len(st.Machine.ids) != 0 || st.Machine.bytes != 0 || !st.Machine.Deadline().IsZero() {
		t.Errorf("left are %d ids of %d bytes, and the deadline %v", len(st.Machine.ids), st.Machine.bytes, st.Machine.Deadline())
	}
}
