package api_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/api"
	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/controller/link"
	"github.com/klamm-io/klamm/internal/record"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// unguarded gives the reason why a caller with no ACL may use an API. It still
// may change nothing and learn no protected name.
var unguarded = map[kmsg.Key]string{
	kmsg.ApiVersions:             "a client needs it before it can log in",
	kmsg.SASLHandshake:           "it is the login",
	kmsg.SASLAuthenticate:        "it is the login",
	kmsg.DescribeCluster:         "on a broker it gives what Metadata gives every client, the brokers",
	kmsg.CreateDelegationToken:   ownTokens,
	kmsg.RenewDelegationToken:    ownTokens,
	kmsg.ExpireDelegationToken:   ownTokens,
	kmsg.DescribeDelegationToken: ownTokens,
}

const ownTokens = "a user's own tokens need a login and no ACL"

// listings names, for each use that may answer with no error, the list that is then empty.
var listings = map[string]string{
	"Metadata, of all topics":    "Topics",
	"OffsetFetch, of all topics": "Topics",
	"DescribeTopicPartitions":    "Topics",
	"ListGroups":                 "Groups",
	"ListTransactions":           "TransactionStates",
	"DescribeLogDirs":            "Dirs", // It has no error code before version 3.
}

// use is one way of using an API, named as in docs/permissions.md.
type use struct {
	api.Row
	// variant is empty for the API's sample.
	variant string
	sample  func(id [16]byte) sample
}

func (u use) String() string { return strings.TrimSuffix(u.Name+", "+u.variant, ", ") }

// isDenied judges a reply.
func (u use) isDenied(reply contents) bool {
	list, isListing := listings[u.String()]
	return reply.deniedOnly() || isListing && len(reply.faults) == 0 && reply.items[list] == 0
}

// ready furnishes the node further, and returns the request.
func (u use) ready(t *testing.T, n *tn.Node, id [16]byte) kmsg.Request {
	t.Helper()
	s := u.sample(id)
	if s.request == nil {
		t.Fatalf("%s has no sample", u)
	}
	if s.prepare != nil {
		s.prepare(n)
	}
	return s.request
}

// uses returns every row of the table with its sample, and the variants that are authorized in another way.
func uses() (all []use) {
	private := map[kmsg.Key]kmsg.Request{
		link.QuorumKey: &link.QuorumRequest{}, link.ReportKey: &link.ReportRequest{}, link.LettersKey: &link.LettersRequest{}, link.TierKey: &link.TierRequest{},
		link.BindKey: &link.BindRequest{Who: auth.Identity{Principal: auth.User("someone")}},
	}
	for _, row := range api.Rows() {
		if row.Key == kmsg.Produce {
			row.MinVersion = 3 // Earlier ones are refused to all.
		}
		all = append(all, use{row, "", func(id [16]byte) sample {
			if req := private[row.Key]; req != nil {
				return sample{request: req}
			}
			return samples(id)[row.Key]
		}})
		for i, v := range variants([16]byte{}) {
			if v.request.Key() == row.Key.Int16() {
				u := use{row, v.name, func(id [16]byte) sample { return variants(id)[i].sample }}
				if u.MinVersion = max(row.MinVersion, v.from); v.until > 0 {
					u.MaxVersion = v.until
				}
				all = append(all, u)
			}
		}
	}
	return all
}

type variant struct {
	name string
	// from and until bound the versions. until is zero for the last.
	from, until int16
	sample
}

// transactionalWrite is by the producer that begun makes.
func transactionalWrite(topic string, id [16]byte) *kmsg.ProduceRequest {
	batch := tn.BatchWith(record.BuildOptions{Producer: &record.Producer{Transactional: true}}, "d")
	req := tn.Produce(topic, 0, -1, batch)
	req.TransactionID, req.Topics[0].TopicID = new("x"), id
	return req
}

func variants(id [16]byte) []variant {
	follow, debug := tn.Fetch("t", tn.From(0, 0)), tn.ListOffsets("t", -1)
	follow.Topics[0].TopicID, follow.ReplicaID, follow.ReplicaState.ID, debug.ReplicaID = id, 2, 2, -2
	create, findTransaction, allOffsets := metadataOf("new"), findGroups("x"), fetchOffsets()
	create.AllowAutoTopicCreation, findTransaction.CoordinatorType, allOffsets.Topics, allOffsets.Groups[0].Topics = true, 1, nil, nil
	start := &kmsg.InitProducerIDRequest{TransactionalID: new("x"), TransactionTimeoutMillis: 9000, ProducerID: -1, ProducerEpoch: -1}
	page := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 1, Topics: []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: "t"}}}
	return []variant{
		{name: "transactional", sample: sample{request: transactionalWrite("t", id), prepare: begun}},
		{name: "as a replica", sample: sample{request: follow}},
		{name: "as a replica", sample: sample{request: debug}},
		{name: "by id", from: 12, sample: sample{request: &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{TopicID: id}}}}},
		{name: "of all topics", sample: sample{request: metadataOf()}},
		{name: "creating a topic", sample: sample{request: create}},
		{name: "by name", sample: sample{request: page}},
		{name: "of all topics", from: 2, sample: sample{request: allOffsets, prepare: committed}},
		{name: "transactional", sample: sample{request: start, prepare: begun}},
		{name: "transactional", from: 1, sample: sample{request: findTransaction}},
		{name: "for share state", from: 6, sample: sample{request: findShareState(id)}},
		{name: "from a client", until: 3, sample: sample{request: addPartition(1), prepare: begun}},
	}
}

// askFrom sends a request on a connection of its own.
func askFrom(n *tn.Node, ip string, controller bool, req kmsg.Request) contents {
	n.TB.Helper()
	dial := n.DialFrom
	if controller {
		dial = n.DialControllerFrom
	}
	c := dial(ip)
	defer c.Hangup()
	return contentsOf(tn.Do[kmsg.Response](c, req))
}

// sentWords returns what a request holds at its version. A sample has fields of all versions.
func sentWords(t *testing.T, req kmsg.Request) map[string]bool {
	t.Helper()
	sent := kmsg.RequestForKey(req.Key())
	if sent == nil {
		return nil
	}
	sent.SetVersion(req.GetVersion())
	tn.Equal(t, "error", sent.ReadFrom(req.AppendTo(nil)), nil)
	return contentsOf(sent).words
}

func TestACallerWithNoACLGetsNothingFromAnyAPI(t *testing.T) {
	for _, u := range uses() {
		t.Run(u.String(), func(t *testing.T) {
			runGuarded(t, func(t *testing.T, n *tn.Node, id [16]byte) {
				req := u.ready(t, n, id)
				for version := u.MinVersion; version <= u.MaxVersion; version++ {
					if req.SetVersion(version); u.OnBrokers {
						expectNothing(t, n, u, false, req, id)
					}
					if u.OnControllers {
						expectNothing(t, n, u, true, req, id)
					}
				}
			})
		})
	}
}

func expectNothing(t *testing.T, n *tn.Node, u use, controller bool, req kmsg.Request, id [16]byte) {
	t.Helper()
	what := fmt.Sprintf("version %d, on a controller listener %t", req.GetVersion(), controller)
	before, sent := stateOf(n), sentWords(t, req)
	reply := askFrom(n, strangerIP, controller, req)
	excused := unguarded[u.Key] != "" && (u.Key != kmsg.DescribeCluster || !controller)
	if !excused && !u.isDenied(reply) {
		t.Errorf("%s: not denied, with the errors %v and the lists %v", what, reply.faults, reply.items)
	}
	if after := stateOf(n); after != before {
		t.Errorf("%s: the state was\n%sand is\n%s", what, before, after)
	}
	// The names, the id, an offset's note, a member's metadata and a setting of what the samples furnish.
	for _, secret := range []string{"t", "g", "x", fmt.Sprint(id), "note", "wishes", "86400000"} {
		if reply.words[secret] && !sent[secret] {
			t.Errorf("%s: the reply gives away %q", what, secret)
		}
	}
	if reply.items["RecordBatches"] > 0 {
		t.Errorf("%s: the reply has records", what)
	}
}
