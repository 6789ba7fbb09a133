package overview

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
)

const (
	// stepTimeout is all that a broken part may cost one step of a survey.
	stepTimeout = 3 * time.Second
	// maxLagGroups bounds the offsets that each refresh fetches.
	maxLagGroups = 2000
	// fullPercent is the use of a volume from which it is a problem.
	fullPercent = 95
)

// survey is one look at the cluster, as one user may see it.
type survey struct {
	roster admin.Roster
	topics []kmsg.MetadataResponseTopic
	// brokers are in the roster's order.
	brokers []probe
	health  admin.PartitionHealth
	// healthErr is why partitions may be under their minimum without being counted.
	healthErr error
	quorum    *admin.Quorum
	quorumErr error

	at   time.Time
	ends kadm.ListedOffsets
	lags map[string]int64
	// groups counts those whose lag was not asked for too.
	groups int
	lagErr error
}

// probe is what a broker says for itself, since the roster is only as good as the controller.
type probe struct {
	admin.Registration
	err     error
	dirs    kadm.DescribedLogDirs
	dirsErr error
}

func (p probe) answers() bool { return !p.Fenced && p.err == nil }

func step(ctx context.Context, do func(context.Context)) {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	do(ctx)
}

// askAny gives up on a silent broker long before the client would, which then picks the next.
func askAny[T any](ctx context.Context, client *kgo.Client, ask func(context.Context, kmsg.Requestor) (T, error)) (answer T, err error) {
	const attempts = 3
	for range attempts {
		if step(ctx, func(ctx context.Context) { answer, err = ask(ctx, client) }); !errors.Is(err, context.DeadlineExceeded) {
			break
		}
	}
	return answer, err
}

// takeSurvey sends to control what needs the active controller, since a request
// that waits for one holds up its connection.
func takeSurvey(ctx context.Context, client, control *kgo.Client) (s *survey, err error) {
	s = &survey{}
	if s.roster, err = askAny(ctx, client, admin.DescribeRoster); err != nil {
		return nil, err
	}
	if s.topics, err = askAny(ctx, client, func(ctx context.Context, broker kmsg.Requestor) ([]kmsg.MetadataResponseTopic, error) {
		return admin.Layout(ctx, broker)
	}); err != nil {
		return nil, err
	}
	s.brokers, s.at = make([]probe, len(s.roster.Brokers)), time.Now()
	var probing, measuring sync.WaitGroup
	defer measuring.Wait()
	for i, b := range s.roster.Brokers {
		if s.brokers[i].Registration = b; !b.Fenced {
			probing.Go(func() { step(ctx, func(ctx context.Context) { s.brokers[i].ask(ctx, client) }) })
		}
	}
	measuring.Go(func() {
		step(ctx, func(ctx context.Context) {
			s.ends = admin.AskLeaders(ctx, client, s.userTopics(), admin.EndOffset, false)
		})
		step(ctx, func(ctx context.Context) { s.measureLag(ctx, client) })
	})
	probing.Wait()

	witness := slices.IndexFunc(s.brokers, probe.answers)
	var source, controlSource kmsg.Requestor = client, control
	if witness >= 0 {
		id := int(s.brokers[witness].ID)
		source, controlSource = client.Broker(id), control.Broker(id)
	}
	var adding map[admin.TopicPartition]int
	step(ctx, func(ctx context.Context) {
		s.quorumErr = admin.Retry(ctx, func() (err error) {
			s.quorum, err = admin.DescribeQuorum(ctx, controlSource)
			return err
		})
		if s.quorumErr == nil {
			adding = replicasBeingAdded(ctx, controlSource)
		}
	})
	step(ctx, func(ctx context.Context) {
		s.health, s.healthErr = admin.JudgePartitions(ctx, source, s.topics, adding)
	})
	return s, nil
}

func (p *probe) ask(ctx context.Context, client *kgo.Client) {
	if _, p.err = admin.APIVersions(ctx, client.Broker(int(p.ID))); p.err == nil {
		p.dirs, p.dirsErr = kadm.NewClient(client).DescribeBrokerLogDirs(ctx, p.ID, nil)
	}
}

// replicasBeingAdded gives none if it fails, so that a move then counts as a lack of replicas.
func replicasBeingAdded(ctx context.Context, broker kmsg.Requestor) map[admin.TopicPartition]int {
	resp, err := kmsg.NewPtrListPartitionReassignmentsRequest().RequestWith(ctx, broker)
	if err != nil {
		return nil
	}
	adding := map[admin.TopicPartition]int{}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			adding[admin.TopicPartition{Topic: t.Topic, Partition: p.Partition}] = len(p.AddingReplicas)
		}
	}
	return adding
}

func (s *survey) userTopics() []kmsg.MetadataResponseTopic {
	return slices.DeleteFunc(slices.Clone(s.topics), func(t kmsg.MetadataResponseTopic) bool { return t.IsInternal })
}

func (s *survey) measureLag(ctx context.Context, client *kgo.Client) {
	cluster := admin.New(client, admin.Options{Timeout: stepTimeout})
	listed, err := cluster.ListGroups(ctx)
	groups := slices.DeleteFunc(listed.Sorted(), func(g kadm.ListedGroup) bool { return g.GroupType == admin.ShareGroup })
	s.groups = len(groups)
	s.lags, s.lagErr = cluster.TotalLags(ctx, groups[:min(len(groups), maxLagGroups)])
	if err != nil {
		s.lagErr = err
	}
}

// denied reports whether the user lacks DESCRIBE on the cluster, and so sees neither its quorum nor its disks.
func (s *survey) denied() bool { return errors.Is(s.quorumErr, kerr.ClusterAuthorizationFailed) }

// reading counts each partition once, on its leader, and leaves out the cluster's own topics.
func (s *survey) reading() reading {
	r := reading{at: s.at, ends: counter{}, lags: s.lags}
	dirs := map[int32]kadm.DescribedLogDirs{}
	for _, b := range s.brokers {
		if b.dirs != nil {
			dirs[b.ID], r.sizes = b.dirs, counter{}
		}
	}
	for _, t := range s.userTopics() {
		for _, p := range t.Partitions {
			tp := admin.TopicPartition{Topic: admin.TextOf(t.Topic), Partition: p.Partition}
			if end := admin.KnownOffset(s.ends, tp); end != nil {
				r.ends[tp] = tally{topicID: t.TopicID, value: *end}
			}
			if size, ok := admin.ReplicaSize(dirs[p.Leader], tp); ok {
				r.sizes[tp] = tally{t.TopicID, p.Leader, size}
			}
		}
	}
	return r
}

// problems says what is wrong, the causes before their effects.
func (s *survey) problems() (problems []string) {
	notef := func(format string, args ...any) { problems = append(problems, fmt.Sprintf(format, args...)) }
	switch {
	case s.quorum != nil:
		problems = s.quorum.Problems()
	case !s.denied():
		notef(admin.NoControllerProblem)
	}
	for _, b := range s.brokers {
		switch {
		case b.Fenced:
			problems = append(problems, b.FencedProblem())
		case b.err != nil:
			notef("broker %d does not answer at %s: %s", b.ID, b.Address, admin.BriefCause(b.err))
		case b.dirsErr != nil && !errors.Is(b.dirsErr, kerr.ClusterAuthorizationFailed):
			notef("broker %d does not describe its directories: %s", b.ID, admin.BriefCause(b.dirsErr))
		}
		for _, d := range b.dirs.Sorted() {
			if d.Err != nil {
				notef("the directory %s of broker %d has failed, and its replicas are offline", d.Dir, b.ID)
			} else if used := usedPercent(d); used >= fullPercent {
				notef("the disk under %s of broker %d is %d%% full", d.Dir, b.ID, used)
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(s.health.Replicas)) {
		if _, registered := s.roster.Find(id); !registered {
			notef("broker %d is missing: it has replicas, but is not registered", id)
		}
	}
	return append(problems, s.health.Counts.Problems()...)
}

func usedPercent(d kadm.DescribedLogDir) int {
	if d.TotalBytes <= 0 {
		return 0
	}
	return int(100 - 100*float64(d.UsableBytes)/float64(d.TotalBytes))
}
