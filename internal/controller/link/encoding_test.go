package link

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/metadata"
)

type message interface {
	AppendTo([]byte) []byte
	ReadFrom([]byte) error
}

// carry returns into, once it has read the bytes of sent.
func carry[M message](t *testing.T, sent, into M) M {
	t.Helper()
	data := sent.AppendTo(nil)
	for size := range data {
		equal(t, "a cut-off message is refused", into.ReadFrom(data[:size]) != nil, true)
	}
	equal(t, "error", into.ReadFrom(data), nil)
	return into
}

func TestARegistrationArrivesWhole(t *testing.T) {
	sent := controller.RegisterBroker{ClusterID: "c", CleanEpoch: 7, Replaces: -1, Broker: metadata.Broker{
		ID: 3, Incarnation: metadata.ID{1}, DirectoryID: metadata.ID{2}, Rack: "r", CleanedThrough: 1 << 40, MaxLevel: metadata.MaxLevel,
		Endpoints: []metadata.Endpoint{{Listener: "B", Host: "b", Port: 65535}, {Listener: "A", Host: "a", Port: 1}},
		Defaults:  metadata.Defaults{MinInSyncReplicas: 2, Durability: "fsync"},
	}}
	claimed := sent
	claimed.OldIsGone = true
	req := carry(t, encodeRegistration(claimed), &kmsg.BrokerRegistrationRequest{Version: 4})
	got, err := decodeRegistration(req)
	equal(t, "error", err, nil)
	equal(t, "registration", got, sent)

	req.LogDirs = nil
	_, err = decodeRegistration(req)
	equal(t, "refused without a directory", errors.Is(err, kerr.InvalidRegistration), true)
	req.Features = nil
	_, err = decodeRegistration(req)
	equal(t, "refused without the feature", errors.Is(err, kerr.UnsupportedVersion), true)
}

func TestInSyncChangesKeepTheirOrder(t *testing.T) {
	sent := controller.AlterISR{Broker: 1, BrokerEpoch: 5}
	for i, topic := range []byte{1, 1, 2, 1} {
		sent.Changes = append(sent.Changes, controller.ISRChange{
			Partition: metadata.PartitionKey{Topic: metadata.ID{topic}, Index: int32(i)}, LeaderEpoch: 2, PartitionEpoch: 3,
			ISR: []controller.ISRMember{{ID: 1, Epoch: 5}, {ID: 2, Epoch: -1}},
		})
	}
	req := carry(t, encodeAlterISR(sent), &kmsg.AlterPartitionRequest{Version: 3})
	equal(t, "changes", decodeAlterISR(req), sent)

	results := []controller.AlteredISR{{State: &metadata.Partition{}}, {Err: kerr.FencedLeaderEpoch}, {}, {Err: kerr.IneligibleReplica}}
	resp := carry(t, &kmsg.AlterPartitionResponse{Version: 3, Topics: encodeAlteredISR(req, results)}, &kmsg.AlterPartitionResponse{Version: 3})
	got, err := decodeAlteredISR(resp, len(results))
	equal(t, "error", err, nil)
	for i, want := range results {
		equal(t, "the result matches", errors.Is(got[i].Err, want.Err), true)
	}
	_, err = decodeAlteredISR(resp, len(results)+1)
	equal(t, "a missing result is an error", err != nil, true)
}

func TestAReportArrivesWhole(t *testing.T) {
	a, b := metadata.PartitionKey{Topic: metadata.ID{1}, Index: 2}, metadata.PartitionKey{Topic: metadata.ID{3}}
	sent := &ReportRequest{Report: controller.Report{
		Broker: 1, Epoch: 2, CleanedThrough: 3, Damaged: []metadata.PartitionKey{b},
		Positions: map[metadata.PartitionKey]controller.Position{a: {LeaderEpoch: 4, LastEpoch: -1, End: 1 << 40}, b: {Damaged: true}},
	}}
	equal(t, "report", carry(t, sent, &ReportRequest{}), sent)
}

func TestTierChangesSurviveTheirEncoding(t *testing.T) {
	sent := controller.AlterTier{Broker: 1, BrokerEpoch: 2, Found: controller.FoundObject{Tier: metadata.ID{3}, Version: 4}, Changes: []controller.TierChange{
		{Partition: metadata.PartitionKey{Topic: metadata.ID{5}, Index: 6}, LeaderEpoch: 7, Start: -1, Add: &metadata.TieredSegment{
			ID: metadata.ID{8}, Base: 9, Next: 10, Size: 11, ManifestSize: 12, MaxTimestamp: 13, WrittenMs: 14, LeaderEpoch: 15, Version: 16,
			Epochs: []metadata.EpochStart{{Epoch: 17, Offset: 18}, {Epoch: 19, Offset: 20}},
		}},
		{Start: 21},
	}}
	equal(t, "changes", carry(t, &TierRequest{Alter: sent}, &TierRequest{}).Alter, sent)
}
