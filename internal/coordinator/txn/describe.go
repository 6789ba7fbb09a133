package txn

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

type (
	description = kmsg.DescribeTransactionsResponseTransactionState
	listing     = kmsg.ListTransactionsResponseTransactionState
)

// Describe answers for one id of a DescribeTransactions.
func (v *Service) Describe(ctx context.Context, id string) kmsg.DescribeTransactionsResponseTransactionState {
	out, err := description{}, checkID(id)
	if err == nil {
		out, err = coordinator.Ask(ctx, v.Runtime, id, coordinator.Reads, func(sh *Shard, _ *coordinator.Step) description { return sh.describe(id) })
	}
	if err != nil {
		return undescribed(id, err)
	}
	return out
}

func undescribed(id string, err error) description {
	return description{ErrorCode: kafkaerr.Code(err), TransactionalID: id, ProducerID: Nobody.ID, ProducerEpoch: Nobody.Epoch, StartTimestamp: -1}
}

func (sh *Shard) describe(id string) description {
	t := sh.ids[id]
	if t == nil {
		return undescribed(id, kerr.TransactionalIDNotFound)
	}
	return description{
		TransactionalID: id, State: t.phase.String(), TimeoutMillis: t.timeoutMs, StartTimestamp: t.startedMs,
		ProducerID: t.ID, ProducerEpoch: t.Epoch, Topics: byTopic[kmsg.DescribeTransactionsResponseTransactionStateTopic](t.partitions),
	}
}

// filter is a ListTransactions without its pattern, which may be slow and is left to the caller's goroutine.
type filter struct {
	// Each is nil if it lets all through.
	phases    map[kmsg.TransactionState]bool
	producers map[int64]bool
	// olderThanMs is negative if it does.
	olderThanMs int64
}

func newFilter(req *kmsg.ListTransactionsRequest) (f filter, unknown []string) {
	f.olderThanMs = req.DurationFilterMillis
	if len(req.StateFilters) > 0 {
		f.phases = map[kmsg.TransactionState]bool{}
	}
	for _, name := range req.StateFilters {
		if phase, err := kmsg.ParseTransactionState(name); err == nil && phase.String() == name {
			f.phases[phase] = true
		} else {
			unknown = append(unknown, name)
		}
	}
	if len(req.ProducerIDFilters) > 0 {
		f.producers = map[int64]bool{}
	}
	for _, id := range req.ProducerIDFilters {
		f.producers[id] = true
	}
	return f, unknown
}

func (sh *Shard) list(s *coordinator.Step, f filter) (found []listing) {
	for _, t := range sh.ids {
		if (f.phases == nil || f.phases[t.phase]) && (f.producers == nil || f.producers[t.ID]) &&
			(f.olderThanMs < 0 || s.Now.UnixMilli()-t.startedMs > f.olderThanMs) {
			found = append(found, listing{TransactionalID: t.id, ProducerID: t.ID, TransactionState: t.phase.String()})
		}
	}
	return found
}

// List returns the matching ids in order, and the names of states that do not exist. It fails while any shard is loading.
func (v *Service) List(ctx context.Context, req *kmsg.ListTransactionsRequest) (found []kmsg.ListTransactionsResponseTransactionState, unknownStates []string, err error) {
	var pattern *regexp.Regexp
	if text := req.TransactionalIDPattern; text != nil && *text != "" {
		if pattern, err = regexp.Compile(*text); err != nil {
			return nil, nil, kafkaerr.New(kerr.InvalidRegularExpression, "%w", err)
		}
		pattern.Longest()
	}
	f, unknownStates := newFilter(req)
	lists, err := coordinator.AskAll(ctx, v.Runtime, func(sh *Shard, s *coordinator.Step) []listing { return sh.list(s, f) })
	if err != nil {
		return nil, nil, err
	}
	found = slices.DeleteFunc(slices.Concat(lists...), func(l listing) bool {
		return ctx.Err() != nil || pattern != nil && !slices.Equal(pattern.FindStringIndex(l.TransactionalID), []int{0, len(l.TransactionalID)})
	})
	if ctx.Err() != nil {
		return nil, nil, kafkaerr.New(kerr.RequestTimedOut, "the pattern takes too long to match")
	}
	slices.SortFunc(found, func(a, b listing) int { return strings.Compare(a.TransactionalID, b.TransactionalID) })
	return found, unknownStates, nil
}
