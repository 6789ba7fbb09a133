package consumer_test

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/group"
	"github.com/klamm-io/klamm/internal/coordinator/group/consumer"
)

func kindOf(r coordinator.Record) int16 { return int16(binary.BigEndian.Uint16(r.Key)) }

// liveKinds returns the versions of the keys that a full compaction would leave.
func (st *stage) liveKinds() []int16 {
	live := map[string]int16{}
	for _, r := range st.Log {
		if live[string(r.Key)] = kindOf(r); r.Value == nil {
			delete(live, string(r.Key))
		}
	}
	return slices.Compact(slices.Sorted(maps.Values(live)))
}

// replayed shows what the log makes of the consumer group.
func (st *stage) replayed() string {
	const prefixBytes = 2 + 2 + len("g")
	g := consumer.New("g")
	for _, r := range st.Log {
		if consumer.Owns(kindOf(r)) {
			st.want("applying a record", g.Apply(kindOf(r), r.Key[prefixBytes:], r), nil)
		}
	}
	return g.Dump()
}

// The bytes are worked out by hand from Kafka's schemas.
func TestRecordsAreInKafkasFormat(t *testing.T) {
	st := newStage(t)
	a := st.client("a", "t")
	a.req.SubscribedTopicNames, a.req.SubscribedTopicRegex, a.req.RackID = []string{"x"}, new("u"), new("r")
	a.beat()
	id, now := st.Image.Topic("u").ID, st.Now.UnixMilli()
	want := []string{
		"0003 000167 : 0000 00000001 00",
		"0005 000167 000161 : 0000 00 0272 0261 032f68 020278 0275 00004e20 00 010001 00",
		fmt.Sprintf("0010 000167 000175 : 0000 020275 %016x %016x 00", st.Image.Version, now),
		fmt.Sprintf("0003 000167 : 0000 00000002 010008 %x", st.Log[3].Value[9:17]),
		fmt.Sprintf("0007 000167 000161 : 0000 02 %x 0200000000 00 00", id[:]),
		fmt.Sprintf("0006 000167 : 0000 00000002 010008 %016x", now),
		fmt.Sprintf("0008 000167 000161 : 0000 00000002 00000000 00 02 %x 0200000000 010005 0200000002 01 00", id[:]),
	}
	st.want("records", len(st.Log), len(want))
	for i, r := range st.Log {
		st.want(fmt.Sprint("record ", i), fmt.Sprintf("%x:%x", r.Key, r.Value), strings.ReplaceAll(want[i], " ", ""))
	}
}

func TestDamagedRecordsAreRefused(t *testing.T) {
	st := newStage(t)
	a := st.client("a", "t")
	a.req.SubscribedTopicRegex = new("u")
	a.beat()
	st.elder("e", true).rejoin()
	for _, r := range st.Log {
		for i := range r.Value {
			if group.NewShard().Apply(coordinator.Record{Key: r.Key, Value: r.Value[:i]}) == nil {
				t.Fatalf("%d bytes of the value %x for the key %x were accepted", i, r.Value, r.Key)
			}
			// A huge length may be taken for something else, but must not be acted on.
			_ = group.NewShard().Apply(coordinator.Record{Key: r.Key, Value: slices.Concat(r.Value[:i], []byte{0xff, 0xff, 0xff, 0xff, 7}, r.Value[i:])})
		}
	}
}

func TestReplayOfBothProtocolsKeepsTheLater(t *testing.T) {
	old, modern := newStage(t), newStage(t)
	old.elder("e", false).rejoin()
	modern.client("n", "t").beat()
	st := newStage(t)
	st.Log = slices.Concat(old.Log, modern.Log)
	st.Reload()
	st.want("the consumer group last", []any{st.state(), st.liveKinds()}, "[consumer Stable n:4:4 [3 5 6 7 8]]")
	st.Log = slices.Concat(modern.Log, old.Log)
	st.Reload()
	st.want("the classic group last", []any{st.state(), st.liveKinds()}, "[classic Stable [2]]")
}

func TestReplayMendsMissingRecords(t *testing.T) {
	for _, missing := range []int16{3, 5, 6, 7, 8} {
		st := newStage(t)
		st.client("gone", "t").beat()
		st.Log = slices.DeleteFunc(st.Log, func(r coordinator.Record) bool { return kindOf(r) == missing })
		st.Reload()
		a := st.client("a", "t")
		a.beatFor(st.Settings.Group(nil).SessionTimeout * 2)
		st.want(fmt.Sprint("without records of version ", missing), st.state(), "consumer Stable a:4:4")
	}
}
