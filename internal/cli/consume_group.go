package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/admin"
)

// groupReader prints the partitions that a group gives it, and commits what it
// printed. Its spans are those that it owns and has yet to finish.
type groupReader struct {
	*topicReader
	group     string
	following bool
	member    *membership
	ledger    *ledger
	// finished holds the partitions that it has read to their end.
	finished map[admin.TopicPartition]bool
}

// readAsMember joins the group, reads, and leaves.
func (f *consumeFlags) readAsMember(ctx context.Context, c *cluster, topics kadm.TopicDetails, plan map[admin.TopicPartition]span, printer *recordPrinter, notices io.Writer) error {
	r := &groupReader{
		group: f.group, following: f.follow, member: &membership{plan: plan},
		ledger:   &ledger{printer: printer, owed: map[admin.TopicPartition]kgo.EpochOffset{}},
		finished: map[admin.TopicPartition]bool{},
	}
	// The client outlives a signal, to commit and to leave.
	life, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	var err error
	options := append(r.member.options(f.group, f.groupProtocol, topics.Names()), kgo.WithContext(life))
	if r.topicReader, err = newTopicReader(c, topics, map[admin.TopicPartition]span{}, f.committed, printer, options...); err != nil {
		return err
	}
	r.passed = r.ledger.note
	r.skipAdvice = fmt.Sprintf("give 'klamm group reset %s TOPIC -p PARTITION --to'", f.group)

	err = r.read(ctx, notices)
	if errors.Is(err, errEnough) || f.follow && errors.Is(err, context.Canceled) {
		err = nil
	}
	flushErr := r.ledger.flush()
	commitErr := r.commit(life)

	r.client.AllowRebalance()
	leaving, cancel := context.WithTimeout(life, admin.ReachTimeout)
	defer cancel()
	_ = r.client.LeaveGroupContext(leaving) // The session's end does the same, later.
	abandon()
	r.close()

	// A closed pipe and a signal are not reported, so they must not hide this.
	if commitErr != nil && (isClosedPipe(cmp.Or(err, flushErr)) || errors.Is(err, context.Canceled)) {
		return commitErr
	}
	return errors.Join(cmp.Or(err, flushErr), commitErr)
}

// read returns with the partitions held that it printed last, for their commit.
func (r *groupReader) read(ctx context.Context, notices io.Writer) error {
	lastMoved, lastLook := time.Now(), time.Now()
	var lastNotice string
	for {
		moved, err := r.turn(ctx, notices)
		if err != nil {
			return err
		}
		switch {
		case r.following:
			if time.Since(lastLook) >= discoveryInterval {
				lastNotice, lastLook = r.noteTrouble(notices, lastNotice), time.Now()
			}
		case len(r.spans) == 0 && r.isDone(ctx):
			return nil
		case moved:
			lastMoved = time.Now()
		case time.Since(lastMoved) >= r.cluster.timeout:
			return r.stalled()
		}
		r.client.AllowRebalance()
	}
}

// turn polls, prints and commits once. It reports whether anything moved.
func (r *groupReader) turn(ctx context.Context, notices io.Writer) (moved bool, err error) {
	fetches, news := r.member.await(ctx, r.client)
	r.takeNews(news, notices)
	if ctx.Err() != nil || len(fetches) == 0 {
		return len(news) > 0, ctx.Err()
	}
	for _, failure := range fetches.Errors() {
		if session, ok := errors.AsType[*kgo.ErrGroupSession](failure.Err); ok {
			if err := r.judgeSession(session.Err); err != nil {
				return false, err
			}
		}
	}
	unfinished := slices.Collect(maps.Keys(r.spans))
	if moved, err = r.printFetches(ctx, fetches); err != nil {
		return false, err
	}
	if !moved && len(news) == 0 && !r.following && len(r.spans) > 0 {
		moved = r.skipGaps(ctx)
	}
	for _, tp := range unfinished {
		if _, still := r.spans[tp]; !still {
			r.finished[tp] = true
		}
	}
	if err := r.ledger.flush(); err != nil {
		return false, err
	}
	// Printing waits for the commit, so that a failure repeats one turn at most.
	switch err := r.commit(ctx); {
	case err == nil || ctx.Err() != nil:
	case r.following:
		r.setback = err // It stays owed.
	default:
		clear(r.ledger.owed)
		return false, err
	}
	return moved || len(news) > 0, ctx.Err()
}

// takeNews starts and ends spans as the group has decided.
func (r *groupReader) takeNews(news map[admin.TopicPartition]*grant, notices io.Writer) {
	for _, tp := range admin.SortedPartitions(news) {
		if next, owed := r.ledger.owed[tp]; owed {
			notef(notices, "klamm: the group took %s away before offset %d could be committed, so some records will be read again", tp, next.Offset)
		}
		delete(r.ledger.owed, tp)
		delete(r.spans, tp)
		g := news[tp]
		if g == nil {
			continue
		}
		if g.first {
			// Or a next run would work --from out anew, and miss what came between.
			r.ledger.note(tp, kgo.EpochOffset{Epoch: -1, Offset: g.offset})
		}
		s := span{g.offset, r.member.plan[tp].end}
		if r.following {
			s.end = math.MaxInt64
		}
		partition := map[string][]int32{tp.Topic: {tp.Partition}}
		if r.finished[tp] = s.next >= s.end; r.finished[tp] {
			r.client.PauseFetchPartitions(partition)
		} else {
			r.spans[tp] = s
			r.client.ResumeFetchPartitions(partition)
		}
	}
}

// judgeSession returns an error if joining again cannot help.
func (r *groupReader) judgeSession(err error) error {
	code, coded := errors.AsType[*kerr.Error](err)
	described := r.cluster.GroupError("join", r.group, err, "")
	switch {
	case errors.Is(err, kerr.InconsistentGroupProtocol), errors.Is(err, kerr.GroupIDNotFound):
		return fmt.Errorf("cannot join group %q: its members speak another protocol or use other assignors (%s); "+
			"'klamm group describe %s' shows them, and --group-protocol chooses ours", r.group, code.Message, r.group)
	case !coded, code.Retriable,
		slices.Contains([]*kerr.Error{kerr.UnknownMemberID, kerr.IllegalGeneration, kerr.RebalanceInProgress, kerr.FencedMemberEpoch, kerr.StaleMemberEpoch}, code):
		r.setback = described
		return nil
	default:
		return described
	}
}

func (r *groupReader) commit(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, r.cluster.timeout)
	defer cancel()
	if err := r.ledger.commit(ctx, r.client); err != nil {
		return fmt.Errorf("%w; the last records printed may be read again", r.cluster.GroupError("commit the offsets of", r.group, err, ""))
	}
	return nil
}

// isDone reports whether each partition is finished or is another member's job.
// Having nothing to read does not show that: partitions may be on their way here.
func (r *groupReader) isDone(ctx context.Context) bool {
	rest := slices.DeleteFunc(slices.Collect(maps.Keys(r.member.plan)), func(tp admin.TopicPartition) bool { return r.finished[tp] })
	if len(rest) == 0 {
		return true
	}
	self, _ := r.client.GroupMetadata()
	ctx, cancel := context.WithTimeout(ctx, min(admin.ReachTimeout, r.cluster.timeout))
	defer cancel()
	view := r.cluster.Groups(ctx, r.group)[0]
	if view.State != "Stable" || !slices.ContainsFunc(view.Members, func(m admin.Member) bool { return m.Member == self }) {
		return false
	}
	owners := view.Owners()
	return !slices.ContainsFunc(rest, func(tp admin.TopicPartition) bool { return owners[tp] == "" || owners[tp] == self })
}

func (r *groupReader) stalled() error {
	if len(r.spans) > 0 {
		return r.topicReader.stalled()
	}
	unsettled := fmt.Errorf("group %q is still rebalancing, perhaps waiting for a member that was killed; "+
		"'klamm group describe %s' shows its members, and --timeout sets how long to wait", r.group, r.group)
	return fmt.Errorf("gave up after %s: %w", r.cluster.timeout, cmp.Or(r.cluster.dials.Failure(), r.setback, unsettled))
}
