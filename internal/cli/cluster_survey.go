package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/metadata"
)

// probeTimeout outlasts an election, and is all that a broken part may cost a status.
const probeTimeout = 3 * time.Second

// probe is what one broker says for itself.
type probe struct {
	registration
	broker    kmsg.Requestor
	features  *kmsg.ApiVersionsResponse
	err       error
	quorum    *quorumView
	quorumErr error
}

// probeBrokers asks each live broker directly, since the cluster's own list is
// only as good as its controller. Given a control client, it asks each for the quorum too.
func probeBrokers(ctx context.Context, c *cluster, r roster, control *kgo.Client) []*probe {
	ctx, cancel := context.WithTimeout(ctx, min(probeTimeout, c.timeout/2))
	defer cancel()
	var probes []*probe
	var probing sync.WaitGroup
	for _, b := range r.brokers {
		if b.fenced {
			continue
		}
		p := &probe{registration: b, broker: c.client.Broker(int(b.ID))}
		probes = append(probes, p)
		probing.Go(func() {
			if p.features, p.err = c.greet(ctx, b.ID); p.err != nil || control == nil {
				return
			}
			p.quorumErr = admin.Retry(ctx, func() (err error) {
				p.quorum, err = describeQuorum(ctx, control.Broker(int(b.ID)))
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
	r, err := describeRoster(ctx, c.contact)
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
	s := &clusterStatus{Problems: []string{}, Troubled: []troubled{}, Feature: levelOf(probes)}
	source := c.contact
	best := witness(probes)
	if best != nil {
		source, s.Quorum = best.broker, best.quorum
		if r, err = describeRoster(ctx, source); err != nil {
			return nil, c.Explain(err)
		}
	}
	s.ClusterID = r.clusterID
	if best != nil && s.Quorum == nil {
		s.problemf("there is no active controller, so leaders cannot change; more than half of the voters must run and reach each other")
	}
	s.judgeBrokers(r, probes)
	if s.Quorum != nil {
		s.askController(ctx, c, control.Broker(int(best.ID)))
		s.judgeVoters()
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

func (s *clusterStatus) judgeBrokers(r roster, probes []*probe) {
	for _, b := range r.brokers {
		status := brokerStatus{registration: b, State: brokerUp}
		switch i := slices.IndexFunc(probes, func(p *probe) bool { return p.ID == b.ID }); {
		case b.fenced:
			status.State = brokerFenced
			s.problemf("broker %d is fenced: it is down or cut off from the controller", b.ID)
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

func (s *clusterStatus) judgeVoters() {
	for _, m := range s.Quorum.Voters {
		if m.SilentMillis == nil {
			s.problemf("voter %d has not been heard from in this term", m.ID)
		} else if m.silent() {
			s.problemf("voter %d has been silent for %s", m.ID, silence(m))
		}
	}
}

// askController takes the quorum anew, since the probes may have waited for a broker.
func (s *clusterStatus) askController(ctx context.Context, c *cluster, source kmsg.Requestor) {
	ctx, cancel := context.WithTimeout(ctx, min(probeTimeout, c.timeout/4))
	defer cancel()
	if fresh, err := describeQuorum(ctx, source); err == nil {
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
	placements, err := describePlacements(ctx, source, nil)
	if err != nil {
		return err
	}
	// A replica that is being added is not yet owed.
	adding := map[admin.TopicPartition]int{}
	for _, m := range s.Reassignments {
		adding[m.key()] = len(m.Adding)
	}
	topics, leaders, replicas := map[string]bool{}, map[int32]int{}, map[int32]int{}
	for _, tp := range admin.SortedPartitions(placements) {
		p := placements[tp]
		topics[tp.Topic] = true
		leaders[p.Leader]++
		for _, id := range p.Replicas {
			replicas[id]++
		}
		t := troubled{Topic: tp.Topic, Partition: tp.Partition, State: partitionOffline, Replicas: orEmpty(p.Replicas), ISR: orEmpty(p.ISR)}
		if p.Leader >= 0 {
			t.State, t.Leader = partitionUnderReplicated, &p.Leader
		}
		if p.Leader < 0 || len(p.ISR) < len(p.Replicas)-adding[tp] {
			s.Troubled = append(s.Troubled, t)
		}
	}
	s.Partitions.Topics, s.Partitions.Total = len(topics), len(placements)
	for i, b := range s.Brokers {
		s.Brokers[i].Leaders, s.Brokers[i].Replicas = leaders[b.ID], replicas[b.ID]
		if b.State == brokerUnreachable && leaders[b.ID] > 0 {
			s.problemf("%s led by broker %d, which does not answer", counted(leaders[b.ID], "partition"), b.ID)
		}
	}
	return s.rankTroubled(ctx, source)
}

// rankTroubled finds the partitions under their minimum, and puts the worst first.
func (s *clusterStatus) rankTroubled(ctx context.Context, source kmsg.Requestor) error {
	topics := make([]string, len(s.Troubled))
	for i, t := range s.Troubled {
		topics[i] = t.Topic
	}
	configs, err := describeTopicKeys(ctx, source, slices.Compact(topics), metadata.MinInSyncReplicasKey)
	if err != nil {
		return err
	}
	counts := &s.Partitions
	for i, t := range s.Troubled {
		if t.State == partitionOffline {
			counts.Offline++
			continue
		}
		counts.UnderReplicated++
		if minISR, _ := strconv.Atoi(configs[t.Topic][metadata.MinInSyncReplicasKey]); len(t.ISR) < minISR {
			counts.UnderMinISR++
			s.Troubled[i].State = partitionUnderMinISR
		}
	}
	worstFirst := []partitionTrouble{partitionOffline, partitionUnderMinISR, partitionUnderReplicated}
	slices.SortStableFunc(s.Troubled, func(a, b troubled) int {
		return cmp.Compare(slices.Index(worstFirst, a.State), slices.Index(worstFirst, b.State))
	})
	if counts.Offline > 0 {
		s.problemf("%s offline, with no leader to read from or write to", counted(counts.Offline, "partition"))
	}
	if counts.UnderMinISR > 0 {
		s.problemf("%s under min.insync.replicas, refusing acks=all writes", counted(counts.UnderMinISR, "partition"))
	}
	if counts.UnderReplicated > 0 {
		s.problemf("%s under-replicated", counted(counts.UnderReplicated, "partition"))
	}
	return nil
}
