package cli

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/admin"
)

// maxStatusRows keeps the table of a large cluster that has lost a broker readable.
const maxStatusRows = 20

type brokerState string

const (
	brokerUp          brokerState = "up"
	brokerFenced      brokerState = "fenced"
	brokerUnreachable brokerState = "unreachable"
)

// clusterStatus has nil where the cluster cannot say.
type clusterStatus struct {
	Healthy       bool                  `json:"healthy"`
	Problems      []string              `json:"problems"`
	ClusterID     string                `json:"cluster_id"`
	Feature       *featureLevel         `json:"feature"`
	Brokers       []brokerStatus        `json:"brokers"`
	Quorum        *admin.Quorum         `json:"quorum"`
	Partitions    admin.PartitionCounts `json:"partitions"`
	Troubled      []admin.Troubled      `json:"troubled_partitions"`
	Reassignments []move                `json:"reassignments"`
}

type brokerStatus struct {
	admin.Registration
	State    brokerState `json:"state"`
	Leaders  int         `json:"leaders"`
	Replicas int         `json:"replicas"`
}

func newClusterStatusCommand(flags *adminFlags) *cobra.Command {
	return &cobra.Command{
		Use:        "status",
		SuggestFor: []string{"describe", "health"},
		Short:      "Show brokers, the quorum and partitions in trouble",
		Long: `Show the brokers, the metadata quorum, the feature level, partitions that lack
replicas or a leader, and reassignments.

The exit code is 1, with the reasons, if a broker is fenced or does not answer,
there is no active controller, a voter is silent, or a partition is offline or
under-replicated. A reassignment is no fault.`,
		Example: `  klamm cluster status
  klamm cluster status -b kafka-1:9092,kafka-2:9092 --json`,
		Args: noArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.use(cmd.Context(), func(ctx context.Context, c *cluster) error {
				status, err := surveyCluster(ctx, c)
				if err != nil {
					return err
				}
				if flags.json {
					err = writeJSON(cmd.OutOrStdout(), status)
				} else {
					err = status.write(cmd.OutOrStdout())
				}
				// Even a reader that left early must not take this for success.
				if !status.Healthy {
					return fmt.Errorf("the cluster is not healthy:\n  %s", strings.Join(status.Problems, "\n  "))
				}
				return err
			})
		},
	}
}

func (s *clusterStatus) write(w io.Writer) error {
	brokers := newTable("BROKER", "ADDRESS", "RACK", "STATE", "LEADERS", "REPLICAS")
	for _, b := range s.Brokers {
		brokers.row(optionalCell(&b.ID), b.Address, b.Rack, string(b.State), strconv.Itoa(b.Leaders), strconv.Itoa(b.Replicas))
	}
	brokers.dropIfEmpty("RACK")
	tables := []*table{s.summary(), brokers}
	if s.Quorum != nil {
		tables = append(tables, quorumTable(s.Quorum))
	}
	if len(s.Troubled) > 0 {
		t := newTable("TOPIC", "PARTITION", "STATE", "LEADER", "REPLICAS", "ISR")
		for _, p := range s.Troubled {
			t.row(p.Topic, optionalCell(&p.Partition), string(p.State), optionalCell(p.Leader), brokersCell(p.Replicas), brokersCell(p.ISR))
		}
		tables = append(tables, abridged(t)...)
	}
	if len(s.Reassignments) > 0 {
		tables = append(tables, abridged(movesTable(s.Reassignments))...)
	}
	return writeTables(w, tables...)
}

func abridged(t *table) []*table {
	more := len(t.rows) - 1 - maxStatusRows
	if more <= 0 {
		return []*table{t}
	}
	t.rows = t.rows[:1+maxStatusRows]
	return []*table{t, newTable(fmt.Sprintf("And %d more, which --json lists.", more))}
}

func (s *clusterStatus) summary() *table {
	t := newTable()
	t.row("Cluster:", s.ClusterID)
	if s.Healthy {
		t.row("Health:", "healthy")
	} else {
		t.row("Health:", "not healthy")
	}
	if q := s.Quorum; q != nil {
		t.row("Controller:", fmt.Sprintf("node %d, in term %d", q.Leader, q.Term))
	} else {
		t.row("Controller:", "none; what follows may be out of date")
	}
	if f := s.Feature; f != nil {
		text := fmt.Sprintf("%s %d", f.Name, f.Level)
		if f.Supported > f.Level {
			text += fmt.Sprintf("; the brokers support %d, see 'klamm cluster upgrade'", f.Supported)
		}
		t.row("Level:", text)
	}
	p := s.Partitions
	t.row("Partitions:", fmt.Sprintf("%d in %s; %d under-replicated, %d under min.insync.replicas, %d offline",
		p.Total, counted(p.Topics, "topic"), p.UnderReplicated, p.UnderMinISR, p.Offline))
	if len(s.Reassignments) > 0 {
		t.row("Moving:", counted(len(s.Reassignments), "partition"))
	}
	return t
}

func quorumTable(q *admin.Quorum) *table {
	t := newTable("QUORUM", "ADDRESS", "ROLE", "LAG", "LAST-HEARD")
	for _, m := range q.Rows() {
		t.row(optionalCell(&m.ID), m.Address, m.Role, optionalCell(m.Lag), m.Heard)
	}
	t.dropIfEmpty("ADDRESS", "LAST-HEARD")
	return t
}
