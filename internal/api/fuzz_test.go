package api_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/controller/link"
	"github.com/klamm-io/klamm/internal/disk/simdisk"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// standInID in an input stands for the id of the furnished topic, which is random.
var standInID = [16]byte([]byte("id-of-the-topic!"))

// target is a furnished node. It is replaced once a request has written to its
// disk, so that state stays small and a failing input fails again alone.
type target struct {
	*tn.Node
	id      [16]byte
	changed atomic.Bool
}

func newTarget(tb testing.TB) *target {
	tb.Helper()
	n := &target{Node: tn.New(tb, append([]string{"klamm.decompressed.max.bytes=1048576", "max.incremental.fetch.session.cache.slots=4"}, quickGroups...)...)}
	n.id = furnish(n.Node)
	committed(n.Node)
	n.Disk.SetHook(func(op simdisk.Op) error {
		if op.Kind.Mutates() {
			n.changed.Store(true)
		}
		return nil
	})
	return n
}

func FuzzRequest(f *testing.F) {
	n := newTarget(f)
	forClients := advertised(n.Client())
	addSeeds(f, advertisedAnywhere(n.Node))
	f.Cleanup(func() {
		n.TB = f
		n.Stop()
	})
	f.Fuzz(func(t *testing.T, key, version int16, body []byte) {
		if n.TB = t; n.changed.Load() {
			n.Stop()
			n = newTarget(t)
		}
		if key == kmsg.JoinGroup.Int16() {
			n.changed.Store(true) // The next join would wait for this member.
		}
		dial := n.Dial
		if !lists(forClients, key) {
			dial = n.DialController
		}
		c := dial()
		defer c.Hangup()
		frame := tn.RawFrame(key, version, bytes.ReplaceAll(body, standInID[:], n.id[:]))
		// The second request shows when the first has been dealt with, even if that gets no reply.
		const markerID = 1
		_, _ = c.Write(append(withoutLongWait(frame), tn.Frame(kmsg.NewPtrApiVersionsRequest(), markerID)...)) // The node may hang up first.
		reply, err := c.ReadFrame()
		switch {
		case errors.Is(err, io.EOF):
		case err != nil:
			t.Fatal(err)
		case binary.BigEndian.Uint32(reply) == markerID:
			tn.Equal(t, "the API of a request with no reply", key, kmsg.Produce.Int16())
		default:
			checkReply(t, key, version, reply)
		}
		if err := n.Err(); err != nil {
			t.Fatalf("the request took the node down: %v", err)
		}
	})
}

func addSeeds(f *testing.F, apis []kmsg.ApiVersionsResponseApiKey) {
	f.Helper()
	add := func(req kmsg.Request) {
		f.Add(req.Key(), req.GetVersion(), tn.Frame(req, 0)[len(tn.RawFrame(0, 0, nil)):])
	}
	all := samples(standInID)
	for _, api := range apis {
		for version := api.MinVersion; version <= api.MaxVersion; version++ {
			add(tn.At(version, all[kmsg.Key(api.ApiKey)].request))
		}
	}
	for codec := record.None; codec <= record.Zstd; codec++ {
		add(tn.Produce("t", 0, int16(codec%2), tn.BatchWith(record.BuildOptions{Codec: codec, Producer: &record.Producer{ID: 7, BaseSequence: 3}}, "d")))
	}
	session := tn.Fetch("t", tn.From(0, 3), tn.From(1, 0))
	session.SessionEpoch, session.ForgottenTopics = 0, []kmsg.FetchRequestForgottenTopic{{Topic: "t", Partitions: []int32{1}}}
	add(session)
	add(&link.QuorumRequest{})
	add(&link.BindRequest{})
	add(&link.TierRequest{Alter: controller.AlterTier{Changes: []controller.TierChange{{Add: &metadata.TieredSegment{Epochs: []metadata.EpochStart{{}}}}}}})
	add(&link.LettersRequest{Parcels: []link.Parcel{{To: metadata.PartitionKey{Topic: standInID}, Batch: tn.Batch("d")}}})
	add(&link.ReportRequest{Report: controller.Report{Broker: 1, Damaged: []metadata.PartitionKey{{Topic: standInID}}}})
	add(tn.Set(kmsg.ConfigResourceTypeBroker, "1", "log.retention.bytes=100"))
	add(describeConfigs(kmsg.ConfigResourceTypeBroker, "1"))
	add(tn.Set(kmsg.ConfigResourceTypeGroupConfig, "g", "share.auto.offset.reset=by_duration:PT1H"))
	add(describeConfigs(kmsg.ConfigResourceTypeGroupConfig, "g"))
	add(&kmsg.OffsetFetchRequest{Version: 7, Group: "g"})
}

// withoutLongWait cuts a Fetch's wait to a millisecond, since a fuzzer cannot run on virtual time.
func withoutLongWait(frame []byte) []byte {
	header := tn.RawFrame(0, 0, nil)
	if int16(binary.BigEndian.Uint16(frame[4:])) != kmsg.Fetch.Int16() {
		return frame
	}
	version, rest := int16(binary.BigEndian.Uint16(frame[6:])), frame[len(header):]
	skip := func(n uint64) { rest = rest[min(n, uint64(len(rest))):] }
	uvarint := func() uint64 {
		value, n := binary.Uvarint(rest)
		skip(uint64(max(n, 1)))
		return value
	}
	if version >= 12 {
		for tags := uvarint(); tags > 0 && len(rest) > 0; tags-- {
			uvarint()
			skip(uvarint())
		}
	}
	if version <= 14 {
		skip(4) // The replica id.
	}
	if len(rest) >= 4 && int32(binary.BigEndian.Uint32(rest)) > 1 {
		binary.BigEndian.PutUint32(rest, 1)
	}
	return frame
}

func checkReply(t *testing.T, key, version int16, reply []byte) {
	t.Helper()
	resp := kmsg.ResponseForKey(key)
	if resp == nil {
		resp = new(link.QuorumRequest).ResponseKind()
	}
	refusal := binary.BigEndian.AppendUint16(nil, uint16(kerr.UnsupportedVersion.Code))
	if key != kmsg.ApiVersions.Int16() || !slices.Equal(reply[4:6], refusal) {
		resp.SetVersion(version)
	}
	if err := tn.Decode(reply, resp); err != nil {
		t.Fatalf("the reply %x: %v", reply, err)
	}
}
