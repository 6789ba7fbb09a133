package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
)

// move takes a partition from some replicas to others. In JSON it is an entry
// of Kafka's reassignment file, with more fields.
type move struct {
	Topic     string  `json:"topic"`
	Partition int32   `json:"partition"`
	To        []int32 `json:"replicas"`
	From      []int32 `json:"from"`
	Adding    []int32 `json:"adding"`
	Removing  []int32 `json:"removing"`
	// LogDirs has an entry for each of To, if the plan names a directory.
	LogDirs []string `json:"log_dirs,omitempty"`
}

func newMove(tp admin.TopicPartition, from, to []int32) move {
	return move{tp.Topic, tp.Partition, to, from, without(to, from), without(from, to), nil}
}

func (m move) key() admin.TopicPartition {
	return admin.TopicPartition{Topic: m.Topic, Partition: m.Partition}
}

// without is never nil.
func without(ids, others []int32) []int32 {
	return slices.DeleteFunc(append([]int32{}, ids...), func(id int32) bool { return slices.Contains(others, id) })
}

func keysOf(moves []move) []admin.TopicPartition {
	keys := make([]admin.TopicPartition, len(moves))
	for i, m := range moves {
		keys[i] = m.key()
	}
	return keys
}

func sortedMoves(moves map[admin.TopicPartition]move) []move {
	sorted := make([]move, 0, len(moves))
	for _, tp := range admin.SortedPartitions(moves) {
		sorted = append(sorted, moves[tp])
	}
	return sorted
}

// listMoves returns the reassignments that are under way.
func listMoves(ctx context.Context, broker kmsg.Requestor) (map[admin.TopicPartition]move, error) {
	req := kmsg.NewPtrListPartitionReassignmentsRequest()
	req.TimeoutMillis = timeoutMillis(ctx)
	resp, err := req.RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	moves := map[admin.TopicPartition]move{}
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			tp := admin.TopicPartition{Topic: topic.Topic, Partition: p.Partition}
			moves[tp] = newMove(tp, without(p.Replicas, p.AddingReplicas), without(p.Replicas, p.RemovingReplicas))
		}
	}
	return moves, admin.Refused(resp.ErrorCode, resp.ErrorMessage)
}

// moves is listMoves that waits out an election, with errors in words.
func (c *cluster) moves(ctx context.Context) (moves map[admin.TopicPartition]move, err error) {
	if err := admin.Retry(ctx, func() error {
		moves, err = listMoves(ctx, c.client)
		return err
	}); err != nil {
		return nil, fmt.Errorf("cannot list the reassignments: %w", c.explainControl(err))
	}
	return moves, nil
}

// alterMoves starts or cancels moves, which are in order of topic. It returns
// those that the controller accepted, with an error for the others.
func (c *cluster) alterMoves(ctx context.Context, moves []move, cancel bool) (accepted []move, err error) {
	verb := "reassign"
	if cancel {
		verb = "cancel the reassignment of"
	}
	req := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	req.TimeoutMillis = timeoutMillis(ctx)
	for _, m := range moves {
		if len(req.Topics) == 0 || req.Topics[len(req.Topics)-1].Topic != m.Topic {
			req.Topics = append(req.Topics, kmsg.AlterPartitionAssignmentsRequestTopic{Topic: m.Topic})
		}
		p := kmsg.AlterPartitionAssignmentsRequestTopicPartition{Partition: m.Partition}
		if !cancel {
			p.Replicas = m.To
		}
		last := &req.Topics[len(req.Topics)-1]
		last.Partitions = append(last.Partitions, p)
	}
	resp, err := req.RequestWith(ctx, c.client)
	if err == nil {
		err = admin.Refused(resp.ErrorCode, resp.ErrorMessage)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot %s %s: %w", verb, counted(len(moves), "partition"), c.explainControl(err))
	}
	verdicts := map[admin.TopicPartition]error{}
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			verdicts[admin.TopicPartition{Topic: topic.Topic, Partition: p.Partition}] = admin.Refused(p.ErrorCode, p.ErrorMessage)
		}
	}
	var faults []error
	for _, m := range moves {
		switch err := verdicts[m.key()]; {
		case err == nil:
			accepted = append(accepted, m)
		case errors.Is(err, kerr.NoReassignmentInProgress):
			faults = append(faults, fmt.Errorf("cannot %s %s: it has just finished", verb, m.key()))
		default:
			faults = append(faults, fmt.Errorf("cannot %s %s: %w", verb, m.key(), c.explainControl(err)))
		}
	}
	return accepted, joinFaults(faults)
}

func movesTable(moves []move) *table {
	t := newTable("TOPIC", "PARTITION", "FROM", "TO", "ADDING", "REMOVING", "DIRECTORIES")
	for _, m := range moves {
		t.row(m.Topic, optionalCell(&m.Partition), brokersCell(m.From), brokersCell(m.To), brokersCell(m.Adding), brokersCell(m.Removing), strings.Join(m.LogDirs, ","))
	}
	t.dropIfEmpty("DIRECTORIES")
	return t
}

// writeMoves prints a table, which is left out if empty, or a reassignment file.
func writeMoves(w io.Writer, moves []move, asJSON bool) error {
	if asJSON {
		return writeJSON(w, struct {
			Version    int    `json:"version"`
			Partitions []move `json:"partitions"`
		}{planVersion, orEmpty(moves)})
	}
	if len(moves) == 0 {
		return nil
	}
	return movesTable(moves).write(w)
}
