package consumer_test

import (
	"fmt"
	"testing"
)

// crowd forms a group member by member, over 10 partitions for each, and lets it come to rest.
func crowd(tb testing.TB, size, topicCount int) (st *stage, members []*client, topics []string) {
	st = newStage(tb)
	for i := range topicCount {
		topics = append(topics, st.CreateTopic(fmt.Sprint("topic-", i), 10*size/topicCount).Name)
	}
	for i := range size {
		members = append(members, st.client(fmt.Sprint("member-", i), topics...))
		members[i].beat()
		st.Log = nil
	}
	rest(st, members)
	return st, members, topics
}

func rest(st *stage, members []*client) {
	for range 3 {
		for _, c := range members {
			c.ack()
		}
	}
	st.want("the group", st.describe().State, "Stable")
}

// moved counts the partitions whose target is another member than their owner.
func moved(st *stage) (count int) {
	for _, m := range st.describe().Members {
		held := parts{}
		for _, topic := range m.Assignment.TopicPartitions {
			for _, index := range topic.Partitions {
				held[part{topic.Topic, index}] = true
			}
		}
		for _, topic := range m.TargetAssignment.TopicPartitions {
			for _, index := range topic.Partitions {
				if !held[part{topic.Topic, index}] {
					count++
				}
			}
		}
	}
	return count
}

func TestJoinWritesOnlyWhatChanges(t *testing.T) {
	st, _, topics := crowd(t, 100, 10)
	st.Log = nil
	st.client("new", topics...).beat()
	const share, epochs, own = 9, 2, 3
	st.want("partitions moved", moved(st), share)
	st.want("records", len(st.Log), share+epochs+own)
}

func BenchmarkJoinThousandMembers(b *testing.B) {
	for _, topicCount := range []int{1, 100} {
		b.Run(fmt.Sprint("topics=", topicCount), func(b *testing.B) {
			st, members, topics := crowd(b, 1000, topicCount)
			var partitions, records int
			for b.Loop() {
				st.Log = nil
				c := st.client("new", topics...)
				c.beat()
				b.StopTimer()
				partitions, records = moved(st), len(st.Log)
				c.leave(-1)
				rest(st, members)
				b.StartTimer()
			}
			b.ReportMetric(float64(partitions), "moved")
			b.ReportMetric(float64(records), "records")
		})
	}
}

func BenchmarkSteadyHeartbeat(b *testing.B) {
	for _, size := range []int{10, 1000} {
		b.Run(fmt.Sprint("members=", size), func(b *testing.B) {
			_, members, _ := crowd(b, size, 1)
			c := members[0]
			req := &request{Version: 1, Group: "g", MemberID: c.req.MemberID, MemberEpoch: c.req.MemberEpoch, RebalanceTimeoutMillis: -1}
			for b.Loop() {
				c.send(req)
			}
		})
	}
}
