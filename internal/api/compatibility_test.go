package api_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/klamm-io/klamm/internal/api"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

var update = flag.Bool("update", false, "rewrite the tables of APIs in docs/compatibility.md")

const (
	tablesBegin = "<!-- The tables of APIs are written by: go test ./internal/api -run Compatibility -update -->\n"
	tablesEnd   = "<!-- End of the tables of APIs. -->\n"

	zooKeeper   = "It was for ZooKeeper, and Kafka 4 does not serve it either"
	ownQuorum   = "Controllers use etcd's Raft, and [requests of their own](protocol.md#between-nodes)"
	noTelemetry = "There is no client telemetry (KIP-714)"
)

// unserved gives the reason for each of Kafka's APIs that the table lacks.
var unserved = map[kmsg.Key]string{
	kmsg.LeaderAndISR:              zooKeeper,
	kmsg.StopReplica:               zooKeeper,
	kmsg.UpdateMetadata:            zooKeeper,
	kmsg.ControlledShutdown:        zooKeeper,
	kmsg.Vote:                      ownQuorum,
	kmsg.BeginQuorumEpoch:          ownQuorum,
	kmsg.EndQuorumEpoch:            ownQuorum,
	kmsg.FetchSnapshot:             ownQuorum,
	kmsg.ControllerRegistration:    ownQuorum,
	kmsg.UpdateRaftVoter:           ownQuorum,
	kmsg.GetTelemetrySubscriptions: noTelemetry,
	kmsg.PushTelemetry:             noTelemetry,
	kmsg.AssignReplicasToDirs:      "The metadata [does not say](storage.md#several-directories) which directory has a replica",

	kmsg.StreamsGroupTopologyDescriptionUpdate: "Members are never asked to describe their topology (KIP-1331)",
}

// kafkaNames undoes the places where kmsg spells a name in its own way.
var kafkaNames = strings.NewReplacer("SASL", "Sasl", "ACL", "Acl", "SCRAM", "Scram", "ID", "Id", "ISR", "Isr", "PartitionAssignments", "PartitionReassignments")

func servedRow(row api.Row) string {
	versions := fmt.Sprint(row.MaxVersion)
	if row.MinVersion < row.MaxVersion {
		versions = fmt.Sprintf("%d–%d", row.MinVersion, row.MaxVersion)
	}
	listeners := "Both"
	switch {
	case !row.OnControllers:
		listeners = "Broker"
	case !row.OnBrokers:
		listeners = "Controller"
	}
	return fmt.Sprintf("| %d | %s | %s | %s |\n", row.Key, kafkaNames.Replace(row.Name), versions, listeners)
}

// apiTables has a row for every API of the protocol, in one table or the other.
func apiTables(t *testing.T) string {
	t.Helper()
	rows := map[kmsg.Key]api.Row{}
	for _, row := range api.Rows() {
		rows[row.Key] = row
	}
	var served, others strings.Builder
	kversion.Stable().EachMaxKeyVersion(func(number, _ int16) {
		key := kmsg.Key(number)
		row, isServed := rows[key]
		switch reason := unserved[key]; {
		case isServed == (reason != ""):
			t.Errorf("%s must be either in the table or, with a reason, in unserved", key.Name())
		case isServed:
			served.WriteString(servedRow(row))
		default:
			fmt.Fprintf(&others, "| %d | %s | %s |\n", key, kafkaNames.Replace(key.Name()), reason)
		}
	})
	return "\n### Not served\n\n| Key | API | Why |\n|---|---|---|\n" + others.String() +
		"\n### Served\n\n| Key | API | Versions | Listeners |\n|---|---|---|---|\n" + served.String() + "\n"
}

func TestCompatibilityPageIsCurrent(t *testing.T) {
	const path = "../../docs/compatibility.md"
	page, err := os.ReadFile(path)
	tn.Equal(t, "error", err, nil)
	before, rest, _ := strings.Cut(string(page), tablesBegin)
	have, after, found := strings.Cut(rest, tablesEnd)
	if !found {
		t.Fatalf("%s needs these lines around its tables:\n%s%s", path, tablesBegin, tablesEnd)
	}
	switch want := apiTables(t); {
	case *update:
		tn.Equal(t, "error", os.WriteFile(path, []byte(before+tablesBegin+want+tablesEnd+after), 0o600), nil)
	case have != want:
		t.Error("docs/compatibility.md is stale; run: go test ./internal/api -run Compatibility -update")
	}
}
