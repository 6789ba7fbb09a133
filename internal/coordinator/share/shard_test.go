package share

import (
	"encoding/hex"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/coordinatortest"
	"github.com/klamm-io/klamm/internal/metadata"
)

type bench struct {
	*coordinatortest.Bench[*shard]
	t   *testing.T
	key Key
	// start is the offset of Log[0].
	start int64
}

func newBench(t *testing.T, settings ...string) *bench {
	t.Helper()
	b := &bench{Bench: coordinatortest.New(t, newShard, settings...), t: t}
	b.key = Key{Group: "g", Topic: b.CreateTopic("t", 3).ID}
	return b
}

func (b *bench) expect(want error, op Op, key Key, u Update) (r Result) {
	b.t.Helper()
	b.Do(func(s *coordinator.Step) { r = b.Machine.decide(s, op, Request{key, u}) })
	if !errors.Is(r.Err, want) {
		b.t.Fatalf("op %d at the epochs %d and %d: got %v, want %v", op, u.StateEpoch, u.LeaderEpoch, r.Err, want)
	}
	return r
}

// open leaves a share partition at the epochs 1 and 1.
func (b *bench) open(key Key) {
	b.t.Helper()
	b.expect(nil, Initialize, key, Update{StateEpoch: 1})
	b.expect(nil, Read, key, Update{LeaderEpoch: 1})
}

// idle runs the upkeep that is due within a span. cut picks how many of the records that may go do.
func (b *bench) idle(span time.Duration, cut func(int64) int64) {
	end := b.Now.Add(span)
	for due := b.Machine.Deadline(); !due.IsZero() && !due.After(end); due = b.Machine.Deadline() {
		if due.After(b.Now) {
			b.Now = due
		}
		outcome := coordinator.Decide(b.Machine, b.World, b.Machine.Tick)
		if b.Log = append(b.Log, outcome.Records...); outcome.TrimBefore > b.start {
			count := cut(outcome.TrimBefore - b.start)
			b.Log, b.start = b.Log[count:], b.start+count
		}
	}
	b.Now = end
}

func (b *bench) reload() {
	for i := range b.Log {
		b.Log[i].Offset = b.start + int64(i)
	}
	b.Reload()
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

// model has a rank for each record, of which the highest wins. It is 0 for one that nothing is known of.
type model struct {
	start int64
	ranks [64]int
}

func (m *model) add(start int64, ranges []Range) {
	for _, r := range ranges {
		rank := map[Fate]int{Available: 1 + int(r.Deliveries), Archiving: 100 + int(r.Deliveries), Acknowledged: 200, Archived: 200}[r.Fate]
		for offset := r.First; offset <= r.Last; offset++ {
			m.ranks[offset] = max(m.ranks[offset], rank)
		}
	}
	m.start = max(m.start, start)
	clear(m.ranks[:m.start])
}

func (m *model) check(t *testing.T, r Result) {
	t.Helper()
	var got model
	got.add(r.Start, r.Ranges)
	equal(t, "state", got, *m)
	runs, settled, last := 0, int32(0), 0
	for _, rank := range m.ranks {
		if rank != 0 && rank != last {
			runs++
		}
		last, settled = rank, settled+int32(rank/200)
	}
	equal(t, "ranges", len(r.Ranges), runs)
	equal(t, "settled", r.Settled, settled)
}

func randomUpdate(random *rand.Rand) Update {
	u := Update{StateEpoch: 1, LeaderEpoch: 1, Start: random.Int64N(12) - 1}
	for range random.IntN(5) {
		first, fates := random.Int64N(58), []Fate{Available, Available, Archiving, Acknowledged, Archived}
		u.Ranges = append(u.Ranges, Range{first, first + random.Int64N(6), fates[random.IntN(len(fates))], int16(random.IntN(3))})
	}
	return u
}

func TestAnyOrderOfWritesWithPruningAndReloadsGivesTheModelsState(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		b, models := newBench(t, "share.coordinator.snapshot.update.records.per.snapshot=200"), map[Key]*model{}
		var updates [12]Update
		for i := range updates {
			updates[i] = randomUpdate(random)
		}
		for range 150 {
			key := Key{"g", b.key.Topic, random.Int32N(3)}
			switch roll := random.IntN(20); {
			case roll < 2:
				b.idle(time.Duration(random.IntN(500))*time.Second, func(most int64) int64 { return random.Int64N(most + 1) })
			case roll < 4:
				b.reload()
			case models[key] == nil:
				b.expect(kerr.InvalidRequest, Read, key, Update{LeaderEpoch: 1})
				b.open(key)
				models[key] = &model{}
			case roll == 4:
				b.expect(nil, Delete, key, Update{})
				delete(models, key)
			default:
				if roll == 5 {
					b.Machine.entries[key].updates += 200 // As if a snapshot were due.
				}
				u := updates[random.IntN(len(updates))]
				b.expect(nil, Write, key, u)
				models[key].add(u.Start, u.Ranges)
			}
			for key, m := range models {
				m.check(t, b.expect(nil, Read, key, Update{LeaderEpoch: 1}))
			}
		}
		b.reload() // A trim that fell short is made up for after the next write or load.
		b.idle(time.Hour, func(most int64) int64 { return most })
		equal(t, "records left at rest", len(b.Log), max(len(models), 1))
		equal(t, "deadline at rest", b.Machine.Deadline(), time.Time{})
	}
}

func TestOldLeadersAndWritesFromBeforeAResetAreFenced(t *testing.T) {
	b := newBench(t)
	write := func(want error, state, leader int32) {
		t.Helper()
		b.reload()
		b.expect(want, Write, b.key, Update{state, leader, -1, nil})
		b.expect(want, Write, b.key, Update{state, leader, 7, []Range{{9, 9, Acknowledged, 1}}})
	}
	write(kerr.FencedStateEpoch, 1, 1)
	b.open(b.key)
	write(nil, 1, 1)
	write(kerr.FencedLeaderEpoch, 1, 2)
	b.expect(nil, Initialize, b.key, Update{StateEpoch: 1, Start: -1})
	equal(t, "after a late copy", b.expect(nil, Read, b.key, Update{LeaderEpoch: 2}).Summary, Summary{1, 2, 7, 1})
	write(kerr.FencedLeaderEpoch, 1, 1)
	b.expect(kerr.FencedLeaderEpoch, Read, b.key, Update{LeaderEpoch: 1})

	b.expect(nil, Initialize, b.key, Update{StateEpoch: 2, Start: 3})
	b.expect(kerr.FencedStateEpoch, Initialize, b.key, Update{StateEpoch: 1})
	write(kerr.FencedStateEpoch, 1, 2)
	write(kerr.FencedLeaderEpoch, 2, 2)
	write(kerr.FencedLeaderEpoch, 2, -1)
	equal(t, "after the reset", b.expect(nil, Read, b.key, Update{LeaderEpoch: 2}).Summary, Summary{2, 2, 3, 0})
	write(nil, 2, 2)
}

func TestSnapshotsFollowSoManyUpdatesAndConfirmingAppendsNothing(t *testing.T) {
	b := newBench(t, "share.coordinator.snapshot.update.records.per.snapshot=200")
	b.open(b.key)
	for start := range int64(401) {
		b.expect(nil, Write, b.key, Update{1, 1, start + 1, nil})
		b.expect(nil, Write, b.key, Update{1, 1, -1, nil})
	}
	var snapshots []int
	for i, r := range b.Log {
		if r.Key[1] == snapshotKind {
			snapshots = append(snapshots, i)
		}
	}
	equal(t, "snapshots", snapshots, []int{0, 201, 402})
}

func TestWhatCannotBeStoredIsRefused(t *testing.T) {
	b := newBench(t)
	b.open(b.key)
	for _, r := range []Range{{First: -1}, {First: 2, Last: 1}, {Last: math.MaxInt64}, {Fate: 1}, {Deliveries: -1}} {
		b.expect(kerr.InvalidRequest, Write, b.key, Update{1, 1, 0, []Range{r}})
	}
	b.expect(kerr.InvalidRequest, Initialize, Key{Topic: b.key.Topic}, Update{})
	b.expect(kerr.UnknownTopicOrPartition, Initialize, Key{"g", b.key.Topic, 3}, Update{})
	var full []Range
	for i := range int64(maxRanges) {
		full = append(full, Range{2 * i, 2 * i, Acknowledged, 1})
	}
	b.expect(nil, Write, b.key, Update{1, 1, 0, full})
	b.expect(kerr.InvalidRequest, Write, b.key, Update{1, 1, 0, []Range{{1, 1, Available, 1}}})
	b.idle(time.Hour, func(most int64) int64 { return most })
	b.reload()
	equal(t, "all ranges kept", slices.Equal(b.expect(nil, Read, b.key, Update{LeaderEpoch: 1}).Ranges, full), true)
	b.expect(nil, Write, b.key, Update{1, 1, 0, []Range{{1, 1, Archived, 1}}})
}

func TestTheStateOfADeletedTopicIsRemoved(t *testing.T) {
	b := newBench(t)
	other := Key{Group: "g", Topic: b.CreateTopic("other", 1).ID}
	b.open(b.key)
	b.open(other)
	before := slices.Clone(b.Log)
	b.DeleteTopic("t")
	equal(t, "kept", len(b.Machine.entries) == 1 && b.Machine.entries[other] != nil, true)
	b.Log = before
	b.reload()
	b.Pass(0)
	equal(t, "kept by a successor", len(b.Machine.entries), 1)
}

func TestASnapshotHasKafkasForm(t *testing.T) {
	key := Key{"a:b", metadata.ID{15: 1}, 2}
	st := Stored{Key: key, Snapshot: true, SnapshotEpoch: 1, LeaderEpoch: 5, State: State{3, 7, []Range{{8, 9, Archived, 2}}}, CreatedAt: 10, WrittenAt: 11}
	r := st.encode()
	equal(t, "key and value", hex.EncodeToString(slices.Concat(r.Key, r.Value)), strings.ReplaceAll("0000 0003613a62 00000000000000000000000000000001 00000002"+
		"0000 00000001 00000003 00000005 0000000000000007 000000000000000a 000000000000000b 02 0000000000000008 0000000000000009 04 0002 00 01 00 04 00000002", " ", ""))
	for size := range r.Value {
		_, _, err := Decode(coordinator.Record{Key: r.Key, Value: r.Value[:size]})
		equal(t, "a part is refused", err != nil, true)
	}
	parsed, _ := ParseKey("a:b:AAAAAAAAAAAAAAAAAAAAAQ:2")
	equal(t, "key", parsed, key)
	equal(t, "text", key.String(), "a:b:AAAAAAAAAAAAAAAAAAAAAQ:2")
}
