package api_test

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func shareSessionSamples(id [16]byte) []sample {
	pattern := new(tn.Conn).Sharer("g", "m", id, 0)
	fetch := pattern.Request
	pattern.Request.ShareSessionEpoch++
	return []sample{
		sampleOf(&fetch, func(t *testing.T, r *kmsg.ShareFetchResponse) {
			p := r.Topics[0].Partitions[0]
			tn.Equal(t, "values", tn.Values(t, p.Records), []string{"a", "b", "c"})
			tn.Equal(t, "acquired", p.AcquiredRecords, []kmsg.ShareFetchResponseTopicPartitionAcquiredRecord{{LastOffset: 2, DeliveryCount: 1}})
			tn.Equal(t, "lock", r.AcquisitionLockTimeoutMillis, 30_000)
		}).after(func(n *tn.Node) { n.JoinShareGroup("g", "t") }),
		sampleOf(pattern.Acknowledgement(0, 2, tn.Accept, tn.Release, tn.Reject), func(t *testing.T, r *kmsg.ShareAcknowledgeResponse) {
			tn.Equal(t, "codes", []int16{r.ErrorCode, r.Topics[0].Partitions[0].ErrorCode}, []int16{0, 0})
		}).after(func(n *tn.Node) {
			n.JoinShareGroup("g", "t")
			n.Dial().Sharer("g", "m", id, 0).Take()
		}),
	}
}

func TestShareFetchesAreHeldToTheConsumersByteRate(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		const size = 500_000
		s := n.Dial().Sharer("g", "m", n.Create("t", 1), 0)
		n.JoinShareGroup("g", "t")
		setQuota(n, "consumer_byte_rate", heldRate, "user")
		near(t, "fetched", rateOf(func() int {
			n.Write("t", 0, strings.Repeat("x", size))
			s.Ask(0)
			return len(tn.Next[*kmsg.ShareFetchResponse](s.Conn).Topics[0].Partitions[0].Records)
		}), heldRate)
	})
}

func TestARevocationReachesAWaitingShareFetch(t *testing.T) {
	runGuarded(t, func(t *testing.T, n *tn.Node, id [16]byte) {
		n.JoinShareGroup("g", "t")
		read := onTopic(kmsg.ACLOperationRead, "t")
		allowHost(n, strangerIP, onGroup(kmsg.ACLOperationRead), read)
		s := n.DialFrom(strangerIP).Sharer("g", "m", id, 1)
		s.Ask(time.Minute)
		s.ExpectSilence(time.Second)
		setRights(n, kmsg.ACLPermissionTypeDeny, []right{read}, strangerIP)
		n.Write("t", 1, "secret")
		tn.Equal(t, "answer", s.Got(), "TOPIC_AUTHORIZATION_FAILED")
	})
}
