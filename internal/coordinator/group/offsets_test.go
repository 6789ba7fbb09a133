package group_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	hourOfRetention = "offsets.retention.minutes=60"
	minutelyCheck   = "offsets.retention.check.interval.ms=60000"
)

func TestRetentionSparesSubscribedTopicsAndRunsFromWhenTheGroupEmptied(t *testing.T) {
	st := newStage(t, hourOfRetention, minutelyCheck)
	a := st.actor("a")
	a.join()
	a.sync()
	a.commit("t", 1)
	a.commit("u", 2)
	a.beatFor(59 * time.Minute)
	st.want("within the retention", st.offsets(), "t0=1 u0=2")
	a.beatFor(3 * time.Hour)
	st.want("long after it", st.offsets(), "t0=1")
	st.want("its leaving", a.leave(), "NONE")
	st.Pass(30 * time.Minute)
	st.send(commitOf("t", 1, 3))
	st.Reload()
	st.Pass(29 * time.Minute)
	st.want("within the retention of the empty group", st.offsets(), "t0=1 t1=3")
	st.Pass(2 * time.Minute)
	st.want("after it, but within that of a later commit", st.offsets(), "t1=3")
	st.Pass(30 * time.Minute)
	st.want("the group at last", st.state(), "Dead")
	st.Reload()
	st.want("its replay", st.state(), "Dead")
}

func TestOffsetsOfMembersWhoseTopicsAreUnknownStay(t *testing.T) {
	for _, protocolType := range []string{"consumer", "connect"} {
		st := newStage(t, hourOfRetention, minutelyCheck)
		a := st.actor("a")
		a.req.ProtocolType, a.req.Protocols[0].Metadata = protocolType, []byte{0, 0, 0x7f, 0xff, 0xff, 0xff}
		a.join()
		a.sync()
		a.commit("u", 1)
		a.beatFor(2 * time.Hour)
		st.want(protocolType, st.offsets(), "u0=1")
	}
}

func TestAnOldClientMayChooseItsRetention(t *testing.T) {
	st := newStage(t, minutelyCheck)
	for partition, ms := range []int64{90_000, 1<<63 - 1} {
		req := commitOf("t", int32(partition), 5)
		req.Version, req.RetentionTimeMillis = 2, ms
		st.send(req)
	}
	st.Reload()
	st.Pass(2 * time.Minute)
	st.want("the offsets", st.offsets(), "t1=5")
}

func TestOffsetsDoNotPassToANewTopicOfTheSameName(t *testing.T) {
	st := newStage(t)
	st.send(commitOf("t", 0, 1))
	st.send(commitOf("u", 0, 2))
	// The shard has no coordinator while the topic is replaced.
	old := st.Image.Topic("t")
	change, err := st.Image.Apply(st.Image.Version+1, append(
		[]*metadata.Record{metadata.DeletedTopicRecord(old.ID, "t", st.Image.Version)},
		metadata.TopicRecords(&metadata.Topic{ID: metadata.ID{1}, Name: "t", Partitions: old.Partitions})...,
	))
	if err != nil {
		t.Fatal(err)
	}
	st.Image = change.Image
	st.Reload()
	st.want("at once", st.offsets(), "u0=2")
	st.Pass(0)
	st.DeleteTopic("u")
	for seed := uint64(0); len(st.Log) > 0; seed++ {
		if st.Compact(rand.New(rand.NewPCG(seed, 0))); seed == 100 {
			t.Fatalf("%d records outlive their topics", len(st.Log))
		}
	}
}

func TestALargeSweepGoesInSteps(t *testing.T) {
	st := newStage(t)
	st.CreateTopic("wide", 25_000)
	req := commitOf("wide", 0, 1)
	for i := range int32(25_000) {
		req.Topics[0].Partitions = append(req.Topics[0].Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: i})
	}
	st.send(req)
	change, err := st.Image.Apply(st.Image.Version+1, []*metadata.Record{metadata.DeletedTopicRecord(st.Image.Topic("wide").ID, "wide", 0)})
	if err != nil {
		t.Fatal(err)
	}
	st.Image = change.Image
	st.Do(func(s *coordinator.Step) { st.Machine.TopicsChanged(s, change.Topics) })
	var steps []int
	for !st.Machine.Deadline().After(st.Now) {
		before := len(st.Log)
		st.Do(st.Machine.Tick)
		steps = append(steps, len(st.Log)-before)
	}
	st.want("the records of each step", fmt.Sprint(steps), "[10000 10000 5000]")
}

func TestReplayReadsKafkasOtherVersionsAndSkipsUnknownKinds(t *testing.T) {
	st := newStage(t)
	for partition, value := range []kmsg.OffsetCommitValue{{Version: 0, Offset: 7}, {Version: 4, Offset: 8, TopicID: st.Image.Topic("t").ID}} {
		key := kmsg.OffsetCommitKey{Version: int16(partition), Group: "g", Topic: "t", Partition: int32(partition)}
		st.Log = append(st.Log, coordinator.Record{Key: key.AppendTo(nil), Value: value.AppendTo(nil)})
	}
	st.Log = append(st.Log, coordinator.Record{Key: []byte{0, 99, 0xff}, Value: []byte("from a later release")})
	st.Reload()
	st.want("the offsets", st.offsets(), "t0=7 t1=8")
}

func TestNoRecordPanics(t *testing.T) {
	st := newStage(t)
	a, b := st.actor("a"), st.static("b")
	form(a, b)
	a.commit("t", 1)
	dice, refused := rand.New(rand.NewPCG(1, 2)), 0
	mangle := func(data []byte) []byte {
		data = append([]byte(nil), data...)
		data[dice.IntN(len(data))] = byte(dice.Uint32())
		return data[:len(data)-dice.IntN(2)*dice.IntN(len(data))]
	}
	for range 20_000 {
		r := st.Log[dice.IntN(len(st.Log))]
		if dice.IntN(2) == 0 {
			r.Key = mangle(r.Key)
		} else {
			r.Value = mangle(r.Value)
		}
		if st.Machine.Apply(r) != nil {
			refused++
		}
	}
	st.Do(st.Machine.Loaded)
	st.Pass(time.Hour)
	if refused == 0 {
		t.Error("no record was refused")
	}
}

func TestRetentionOutlastsAChangeOfProtocolThatComesToNothing(t *testing.T) {
	st := newStage(t, hourOfRetention, minutelyCheck)
	st.send(commitOf("t", 0, 7))
	beat := func(epoch int32) {
		st.Do(func(s *coordinator.Step) {
			st.Machine.ConsumerHeartbeat(s, coordinator.Caller{}, func(string) bool { return true }, &kmsg.ConsumerGroupHeartbeatRequest{
				Version: 1, Group: "g", MemberID: "m", MemberEpoch: epoch, SubscribedTopicNames: []string{"t"}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
			})
		})
	}
	for range 130 {
		beat(0)
		st.Pass(30 * time.Second)
	}
	beat(-1)
	shy := st.actor("shy")
	shy.req.Version = 4
	st.want("a classic join that is not followed up", shy.join(), "MEMBER_ID_REQUIRED")
	st.Reload()
	st.Pass(59 * time.Minute)
	st.want("within the retention", st.offsets(), "t0=7")
	st.Pass(2 * time.Minute)
	st.want("after it", st.offsets(), "")
}
