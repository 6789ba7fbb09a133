//go:build integration

package integration

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/auth/certs/certtest"
)

const (
	voters     = 3
	maxNodes   = voters + 3
	ledger     = "ledger"
	recordMark = "confidential"
	// All of a cluster's passwords start with this, so one search finds any of them.
	passwordMark = "hunter2-"
)

// cluster is processes with SASL_SSL on every listener, the authorizer and encryption.
// The users node and admin are super users, and reader is not.
type cluster struct {
	secured
	ports        []int
	shared, data string
	nodes        map[int32]*process
}

// listener returns the address of a node's client (0), inter-broker (1) or controller (2) listener.
func (c *cluster) listener(id int32, which int) string {
	return fmt.Sprintf("127.0.0.1:%d", c.ports[int(id-1)*3+which])
}

func (c *cluster) start(t *testing.T, id int32, user, secret, properties string) {
	c.nodes[id] = command{args: []string{klamm, "serve", writeFile(t, fmt.Sprintf(`node.id=%[1]d
log.dirs=%[2]s/%[1]d
sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required username="%[3]s" password="%[4]s";
%[5]s
%[6]s`, id, c.data, user, passwordMark+secret, c.shared, properties))}}.start(t)
}

func (c *cluster) as(t *testing.T, user string, options ...kgo.Opt) *kgo.Client {
	options = append(options, kgo.MetadataMinAge(patience/300))
	return c.franz(t, password("SCRAM-SHA-512", user, passwordMark+user), options...)
}

func startCluster(t *testing.T) *cluster {
	c := &cluster{secured: secured{ca: certtest.NewCA()}, ports: freePorts(t, 3*maxNodes), data: t.TempDir(), nodes: map[int32]*process{}}
	c.address = c.listener(1, 0)
	own, keys := c.ca.Issue("node", "127.0.0.1"), filepath.Join(t.TempDir(), "keys")
	command{args: []string{klamm, "keys", "add", keys}}.run(t)
	c.shared = fmt.Sprintf(`listener.security.protocol.map=CLIENT:SASL_SSL,NODES:SASL_SSL,CONTROLLER:SASL_SSL
controller.listener.names=CONTROLLER
ssl.keystore.type=PEM
ssl.keystore.location=%[1]s
ssl.truststore.type=PEM
ssl.truststore.location=%[2]s
sasl.enabled.mechanisms=SCRAM-SHA-512
sasl.mechanism.inter.broker.protocol=SCRAM-SHA-512
sasl.mechanism.controller.protocol=SCRAM-SHA-512
klamm.scram.initial.users=SCRAM-SHA-512=[name=node,password=%[3]snode],SCRAM-SHA-512=[name=admin,password=%[3]sadmin],SCRAM-SHA-512=[name=reader,password=%[3]sreader]
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:node;User:admin
klamm.encryption.keys.file=%[4]s`, writeFile(t, own.Key+own.Cert), writeFile(t, c.ca.PEM), passwordMark, keys)
	for id := int32(1); id <= voters; id++ {
		c.start(t, id, "node", "node", fmt.Sprintf(`process.roles=broker,controller
listeners=CLIENT://%s,NODES://%s,CONTROLLER://%s
inter.broker.listener.name=NODES
controller.quorum.voters=1@%s,2@%s,3@%s`,
			c.listener(id, 0), c.listener(id, 1), c.listener(id, 2), c.listener(1, 2), c.listener(2, 2), c.listener(3, 2)))
	}
	client := c.as(t, "admin")
	c.admin = kadm.NewClient(client)
	eventually(t, func() error {
		brokers, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), client)
		if err == nil && len(brokers.Brokers) != voters {
			err = fmt.Errorf("only %d brokers are up", len(brokers.Brokers))
		}
		return err
	})
	// With every broker up, each leads one partition.
	_, err := c.admin.CreateTopic(t.Context(), voters, voters, map[string]*string{"min.insync.replicas": new("2")}, ledger)
	must(t, err)
	return c
}

// quorum returns the active controller, and every node that votes or follows.
func (c *cluster) quorum(t *testing.T) (leader int32, members []int32) {
	client, request := c.as(t, "admin"), kmsg.NewPtrDescribeQuorumRequest()
	request.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}}}
	eventually(t, func() error {
		response, err := request.RequestWith(t.Context(), client)
		if err != nil {
			return err
		}
		if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
			return err
		}
		state := response.Topics[0].Partitions[0]
		leader, members = state.LeaderID, nil
		for _, member := range slices.Concat(state.CurrentVoters, state.Observers) {
			members = append(members, member.ReplicaID)
		}
		return kerr.ErrorForCode(state.ErrorCode)
	})
	slices.Sort(members)
	return leader, slices.Compact(members)
}

// topic returns the ledger once every partition has all its replicas in sync.
func (c *cluster) topic(t *testing.T) (topic kadm.TopicDetail) {
	eventually(t, func() error {
		topics, err := c.admin.ListTopics(t.Context(), ledger)
		topic = topics[ledger]
		for p := range int32(voters) {
			if err == nil && len(topic.Partitions[p].ISR) != voters {
				err = fmt.Errorf("partition %d is not in sync: %+v", p, topic)
			}
		}
		return err
	})
	return topic
}

func TestSecuredCluster(t *testing.T) {
	c := startCluster(t)
	c.refusesStrangers(t)
	c.refusesFalseReplica(t)
	c.survivesKill(t)

	for id, node := range c.nodes {
		if node.kill(); strings.Contains(node.output(), passwordMark) {
			t.Errorf("node %d wrote a password", id)
		}
	}
	must(t, filepath.WalkDir(c.data, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		if bytes.Contains(content, []byte(recordMark)) || bytes.Contains(content, []byte(passwordMark)) {
			t.Errorf("%s holds a record or a password in clear", path)
		}
		return err
	}))
}

func (c *cluster) refusesStrangers(t *testing.T) {
	join := func(id int32, user, secret string) {
		c.start(t, id, user, secret, fmt.Sprintf("process.roles=controller\nlisteners=CONTROLLER://%s\ncontroller.quorum.bootstrap.servers=%s,%s,%s",
			c.listener(id, 2), c.listener(1, 2), c.listener(2, 2), c.listener(3, 2)))
	}
	join(4, "node", "guess")
	join(5, "reader", "reader")
	for id, reason := range map[int32]string{4: "SASL_AUTHENTICATION_FAILED", 5: "User:reader is not allowed CLUSTER_ACTION"} {
		c.nodes[id].await(t, func() error {
			if !strings.Contains(c.nodes[id].output(), reason) {
				return fmt.Errorf("node %d does not report %s", id, reason)
			}
			return nil
		})
	}
	// The same settings with the right login get in, so it is the login that keeps the others out.
	join(6, "node", "node")
	eventually(t, func() error {
		if _, members := c.quorum(t); !slices.Equal(members, []int32{1, 2, 3, 6}) {
			return fmt.Errorf("the quorum has the members %v", members)
		}
		return nil
	})
}

func (c *cluster) refusesFalseReplica(t *testing.T) {
	_, err := c.admin.CreateACLs(t.Context(), kadm.NewACLs().Allow("User:reader").Topics(ledger).ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpRead))
	must(t, err)
	must(t, c.as(t, "admin", kgo.RecordPartitioner(kgo.ManualPartitioner())).ProduceSync(t.Context(), &kgo.Record{Topic: ledger, Value: []byte(recordMark)}).FirstErr())
	topic, reader := c.topic(t), c.as(t, "reader")
	leader := topic.Partitions[0].Leader
	fetchAs := func(replica int32) error {
		request, partition := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
		request.ReplicaID, request.ReplicaState.ID, partition.PartitionMaxBytes = replica, replica, 1<<20
		request.Topics = []kmsg.FetchRequestTopic{{Topic: ledger, TopicID: topic.ID, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
		response, err := request.RequestWith(t.Context(), reader.Broker(int(leader)))
		if err != nil {
			return err
		}
		if err := kerr.ErrorForCode(response.ErrorCode); err != nil {
			return err
		}
		if got := response.Topics[0].Partitions[0]; len(got.RecordBatches) == 0 {
			return fmt.Errorf("no records: %w", kerr.ErrorForCode(got.ErrorCode))
		}
		return nil
	}
	eventually(t, func() error { return fetchAs(-1) })
	if err := fetchAs(leader%voters + 1); !errors.Is(err, kerr.TopicAuthorizationFailed) {
		t.Errorf("a fetch as a replica gave %v", err)
	}
}

func (c *cluster) survivesKill(t *testing.T) {
	const before, total = 300, 1500
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	victim, _ := c.quorum(t)
	if !slices.ContainsFunc(c.topic(t).Partitions.Sorted(), func(p kadm.PartitionDetail) bool { return p.Leader == victim }) {
		t.Fatalf("the active controller, node %d, leads no partition", victim)
	}
	// The small buffer keeps writes in flight at the kill, and most of them still to come.
	producer := c.as(t, "admin", kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.MaxBufferedRecords(50), kgo.ProducerBatchCompression(kgo.NoCompression()))
	records, results := make([]*kgo.Record, total), kgo.AbortingFirstErrPromise(producer)
	for i := range records {
		records[i] = &kgo.Record{Topic: ledger, Partition: int32(i % voters), Value: fmt.Appendf(nil, "%s-%d", recordMark, i)}
		producer.Produce(ctx, records[i], results.Promise())
		if i == before {
			c.nodes[victim].kill()
		}
	}
	must(t, results.Err())

	c.address = c.listener(victim%voters+1, 0)
	if leader, _ := c.quorum(t); leader == victim {
		t.Errorf("node %d is still the active controller", victim)
	}
	missing := map[string]bool{}
	place := func(r *kgo.Record) string { return fmt.Sprintf("%s at %d/%d", r.Value, r.Partition, r.Offset) }
	for _, r := range records {
		missing[place(r)] = true
	}
	for consumer := c.as(t, "reader", kgo.ConsumeTopics(ledger)); len(missing) > 0; {
		fetches := consumer.PollFetches(ctx)
		if ctx.Err() != nil {
			t.Fatalf("%d acknowledged records are missing", len(missing))
		}
		fetches.EachRecord(func(r *kgo.Record) { delete(missing, place(r)) })
	}
}
