package netns_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	nodes    = 3
	clientIP = "10.99.0.100"
	topic    = "steady"
	// patience is far longer than anything should take.
	patience = 45 * time.Second
)

func nodeIP(id int32) string  { return fmt.Sprint("10.99.0.", id) }
func address(id int32) string { return nodeIP(id) + ":9092" }

// server is a node with both roles and default time-outs.
type server struct {
	namespace
	id      int32
	dir     string
	process *exec.Cmd
}

type cluster struct {
	t       *testing.T
	servers []*server
	client  *kgo.Client
}

func startCluster(t *testing.T) *cluster {
	c := &cluster{t: t, client: connect(t)}
	var voters []string
	for id := int32(1); id <= nodes; id++ {
		voters = append(voters, fmt.Sprintf("%d@%s:9093", id, nodeIP(id)))
	}
	for id := int32(1); id <= nodes; id++ {
		s := &server{namespace: newNamespace(t, id), id: id, dir: t.TempDir()}
		settings := fmt.Sprintf(`node.id=%d
process.roles=broker,controller
listeners=PLAINTEXT://%[2]s:9092,CONTROLLER://%[2]s:9093
controller.listener.names=CONTROLLER
controller.quorum.voters=%s
klamm.http.listener=%[2]s:9080
log.dirs=%[4]s/data
min.insync.replicas=2
`, id, nodeIP(id), strings.Join(voters, ","), s.dir)
		if err := os.WriteFile(filepath.Join(s.dir, "server.properties"), []byte(settings), 0o600); err != nil {
			t.Fatal(err)
		}
		s.start(t)
		t.Cleanup(func() {
			_ = s.process.Wait() // The end of the test's context kills it.
			if t.Failed() {
				log, err := os.ReadFile(filepath.Join(s.dir, "log"))
				t.Logf("node %d's log (%v):\n%s", id, err, log)
			}
		})
		c.servers = append(c.servers, s)
	}
	for _, s := range c.servers {
		c.await("a start", s.ready)
	}
	return c
}

func (s *server) start(t *testing.T) {
	log, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = log.Close() }() // Only the process writes to it.
	s.process = command(t, append(s.prefix(), *binary, "serve", filepath.Join(s.dir, "server.properties"))...)
	s.process.Stdout, s.process.Stderr = log, log
	if err := s.process.Start(); err != nil {
		t.Fatal(err)
	}
}

func (s *server) terminate(t *testing.T) {
	if err := s.process.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	defer time.AfterFunc(patience, func() { _ = s.process.Process.Kill() }).Stop() // Wait reports it.
	if err := s.process.Wait(); err != nil {
		t.Fatalf("stopping node %d: %v", s.id, err)
	}
}

func (s *server) ready(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+nodeIP(s.id)+":9080/readyz", http.NoBody)
	if err != nil {
		return err
	}
	// The default transport would go by the environment's proxy.
	reply, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	_ = reply.Body.Close() // The status is the answer.
	if reply.StatusCode != http.StatusOK {
		return fmt.Errorf("node %d says %s", s.id, reply.Status)
	}
	return nil
}

// await repeats an attempt until it succeeds: other processes offer no event to wait on.
func (c *cluster) await(what string, attempt func(context.Context) error) {
	c.t.Helper()
	for start := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(c.t.Context(), 2*time.Second)
		err := attempt(ctx)
		if cancel(); err == nil {
			return
		}
		if time.Since(start) > patience {
			c.t.Fatalf("waiting for %s: %v", what, err)
		}
	}
}

// inSync asks every node, since one that was cut off may have old metadata.
// With preferred, partition i must also be led by node i+1.
func (c *cluster) inSync(ctx context.Context, preferred bool) error {
	for _, broker := range c.client.SeedBrokers() {
		reply, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, broker)
		if err != nil {
			return err
		}
		if len(reply.Topics) != 1 || len(reply.Topics[0].Partitions) != nodes {
			return fmt.Errorf("the topics are %+v", reply.Topics)
		}
		for _, p := range reply.Topics[0].Partitions {
			if len(p.ISR) != nodes || preferred && p.Leader != p.Partition+1 {
				return fmt.Errorf("partition %d is %+v", p.Partition, p)
			}
		}
	}
	return nil
}

// settle waits until all replicas are in sync, and partition i is led by node i+1.
func (c *cluster) settle() {
	c.await("preferred leaders and full in-sync sets", func(ctx context.Context) error {
		if _, err := kmsg.NewPtrElectLeadersRequest().RequestWith(ctx, c.client.SeedBrokers()[0]); err != nil {
			return err
		}
		return c.inSync(ctx, true)
	})
}

func (c *cluster) createTopic() {
	created := kmsg.CreateTopicsRequestTopic{Topic: topic, NumPartitions: -1, ReplicationFactor: -1}
	for index := range int32(nodes) {
		created.ReplicaAssignment = append(created.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{
			Partition: index, Replicas: []int32{index + 1, (index+1)%nodes + 1, (index+2)%nodes + 1},
		})
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = append(request.Topics, created)
	c.await("the topic", func(ctx context.Context) error {
		reply, err := request.RequestWith(ctx, c.client)
		if err != nil || reply.Topics[0].ErrorCode == kerr.TopicAlreadyExists.Code {
			return err
		}
		return kerr.ErrorForCode(reply.Topics[0].ErrorCode)
	})
}

func (c *cluster) activeController() (id int32) {
	request := kmsg.NewPtrDescribeQuorumRequest()
	request.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}}}
	c.await("the active controller", func(ctx context.Context) error {
		reply, err := request.RequestWith(ctx, c.client.SeedBrokers()[0])
		if err != nil {
			return err
		}
		if reply.ErrorCode != 0 {
			return kerr.ErrorForCode(reply.ErrorCode)
		}
		id = reply.Topics[0].Partitions[0].LeaderID
		return kerr.ErrorForCode(reply.Topics[0].Partitions[0].ErrorCode)
	})
	return id
}
