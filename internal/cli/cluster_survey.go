package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
)

// probeTimeout outlasts an election, and is all that a broken part may cost a status.
const probeTimeout = 3 * time.Second

// probe is what one broker says for itself.
type probe struct {
	admin.Registration
	broker    kmsg.Requestor
	features  *kmsg.ApiVersionsResponse
	err       error
	quorum    *admin.Quorum
	quorumErr error
}

// probeBrokers asks each live broker directly, since the cluster's own list is
// only as good as its controller. Given a control client, it asks each for the quorum too.
func probeBrokers(ctx context.Context, c *cluster, r admin.Roster, control *kgo.Client) []*probe {
	ctx, cancel := context.WithTimeout(ctx, min(probeTimeout, c.timeout/2))
	defer cancel()
	var probes []*probe
	var probing sync.WaitGroup
	for _, b := range r.Brokers {
		if b.Fenced {
			continue
		}
		p := &probe{Registration: b, broker: c.client.Broker(int(b.ID))}
		probes = append(probes, p)
		probing.Go(func() {
			if p.features, p.err = c.greet(ctx, b.ID); p.err != nil || control == nil {
				return
			}
			p.quorumErr = admin.Retry(ctx, func() (err error) {
				p.quorum, err = admin.DescribeQuorum(ctx, control.Broker(int(b.ID)))
				return err
			})
		})
	}
	probing.Wait()
	return probes
}

// greet asks a broker for its versions, with a client of its own. A client that finds
// another node at a broker's address drops its connections to all the others too.
func (c *cluster) greet(ctx context.Context, id int32) (*kmsg.ApiVersionsResponse, error) {
	client, err := c.newClient()
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return admin.APIVersions(ctx, client.Broker(int(id)))
}

// witness picks the broker to believe: one in touch with the newest controller,
// or else any that answers. It returns nil if none does.
func witness(probes []*probe) (best *probe) {
	term := func(p *probe) int32 {
		if p.quorum == nil {
			return -1
		}
		return p.quorum.Term
	}
	for _, p := range probes {
		if p.err == nil && (best == nil || term(p) > term(best)) {
			best = p
		}
	}
	return best
}

func surveyCluster(ctx context.Context, c *cluster) (*clusterStatus, error) {
	r, err := admin.DescribeRoster(ctx, c.contact)
	if err != nil {
		return nil, c.Explain(err)
	}
	// A request that waits for a controller holds up all that follow it on its connection.
	control, err := c.newClient()
	if err != nil {
		return nil, err
	}
	defer control.Close()
	probes := probeBrokers(ctx, c, r, control)
	for _, p := range probes {
		if errors.Is(p.quorumErr, kerr.ClusterAuthorizationFailed) {
			return nil, c.adminError("describe the quorum", "DESCRIBE", p.quorumErr)
		}
	}
	s := &clusterStatus{Problems: []string{}, Troubled: []admin.Troubled{}, Feature: levelOf(probes)}
	source := c.contact
	best := witness(probes)
	if best != nil {
		source, s.Quorum = best.broker, best.quorum
		if r, err = admin.DescribeRoster(ctx, source); err != nil {
			return nil, c.Explain(err)
		}
	}
	s.ClusterID = r.ClusterID
	if best != nil && s.Quorum == nil {
		s.Problems = append(s.Problems, admin.NoControllerProblem)
	}
	s.judgeBrokers(r, probes)
	if s.Quorum != nil {
		s.askController(ctx, c, control.Broker(int(best.ID)))
		s.Problems = append(s.Problems, s.Quorum.Problems()...)
	}
	if err := s.judgePartitions(ctx, source); err != nil {
		return nil, c.Explain(err)
	}
	if admin.IsCanceled(ctx) {
		return nil, ctx.Err()
	}
	s.Healthy = len(s.Problems) == 0
	return s, nil
}

func (s *clusterStatus) problemf(format string, args ...any) {
	s.Problems = append(s.Problems, fmt.Sprintf(format, args...))
}

func (s *clusterStatus) judgeBrokers(r admin.Roster, probes []*probe) {
	for _, b := range r.Brokers {
		status := brokerStatus{Registration: b, State: brokerUp}
		switch i := slices.IndexFunc(probes, func(p *probe) bool { return p.ID == b.ID }); {
		case b.Fenced:
			status.State = brokerFenced
			s.Problems = append(s.Problems, b.FencedProblem())
		case i < 0:
		case probes[i].err != nil:
			status.State = brokerUnreachable
			cause := admin.BriefCause(probes[i].err)
			if j := slices.IndexFunc(probes, func(p *probe) bool { return p.err == nil && p.Address == b.Address }); j >= 0 {
				cause = fmt.Sprintf("that is broker %d; check advertised.listeners", probes[j].ID)
			}
			s.problemf("broker %d does not answer at %s: %s", b.ID, b.Address, cause)
		case probes[i].quorum == nil && s.Quorum != nil:
			s.problemf("broker %d cannot reach the active controller: %s", b.ID, admin.BriefCause(probes[i].quorumErr))
		}
		s.Brokers = append(s.Brokers, status)
	}
}

// askController takes the quorum anew, since the probes may have waited for a broker.
func (s *clusterStatus) askController(ctx context.Context, c *cluster, source kmsg.Requestor) {
	ctx, cancel := context.WithTimeout(ctx, min(probeTimeout, c.timeout/4))
	defer cancel()
	if fresh, err := admin.DescribeQuorum(ctx, source); err == nil {
		s.Quorum = fresh
	}
	moves, err := listMoves(ctx, source)
	if err != nil {
		s.problemf("the controller does not list the reassignments: %s", admin.BriefCause(err))
		return
	}
	s.Reassignments = sortedMoves(moves)
}

func (s *clusterStatus) judgePartitions(ctx context.Context, source kmsg.Requestor) error {
	topics, err := admin.Layout(ctx, source)
	if err != nil {
		return err
	}
	adding := map[admin.TopicPartition]int{}
	for _, m := range s.Reassignments {
		adding[m.key()] = len(m.Adding)
	}
	health, err := admin.JudgePartitions(ctx, source, topics, adding)
	if err != nil {
		return err
	}
	s.Partitions, s.Troubled = health.Counts, health.Troubled
	for i, b := range s.Brokers {
		leaders := health.Leaders[b.ID]
		s.Brokers[i].Leaders, s.Brokers[i].Replicas = leaders, health.Replicas[b.ID]
		if b.State == brokerUnreachable && leaders > 0 {
			s.problemf("%s led by broker %d, which does not answer", counted(leaders, "partition"), b.ID)
		}
	}
	s.Problems = append(s.Problems, health.Counts.Problems()...)
	return nil
}
