package herder

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/runner"
)

func refused(t *testing.T, err, kind error, part string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), part) {
		t.Fatalf("got %v, want %v with %q", err, kind, part)
	}
}

func TestLifeOfAConnector(t *testing.T) {
	f, ctx := newFleet(t, standalone(t)), t.Context()
	h := f.start("a")
	_, err := h.Create(ctx, "c", config(1, "broken", "many"), "")
	refused(t, err, ErrBadRequest, "broken")
	_, err = h.Create(ctx, "c", config(1, "name", "d"), "")
	refused(t, err, ErrBadRequest, "differs")
	refused(t, h.Delete(ctx, "c"), ErrNotFound, "Connector c not found")

	_, err = h.Create(ctx, "c", config(2), TargetPaused)
	must(t, err)
	f.await(h, "c", "PAUSED")
	_, err = h.Create(ctx, "c", config(2), "")
	refused(t, err, ErrConflict, "already exists")
	must(t, h.SetTarget(ctx, "c", TargetRunning))
	f.await(h, "c", "RUNNING RUNNING@a RUNNING@a")
	f.until("the topic is noted", func() bool { topics, _ := h.Topics(ctx, "c"); return slices.Equal(topics, []string{"out"}) })
	must(t, h.SetTarget(ctx, "c", TargetPaused))
	f.await(h, "c", "PAUSED PAUSED@a PAUSED@a")
	must(t, h.SetTarget(ctx, "c", TargetRunning))
	f.await(h, "c", "RUNNING RUNNING@a RUNNING@a")
	f.awaitOpens(2)

	info, err := h.Patch(ctx, "c", map[string]*string{"note": new("new")})
	if must(t, err); info.Config["note"] != "new" || info.Config["tasks.max"] != "2" || info.Type != "source" {
		t.Fatalf("patched to %+v", info)
	}
	f.awaitOpens(4)

	refused(t, h.ResetOffsets(ctx, "c"), ErrBadRequest, "STOPPED")
	must(t, h.SetTarget(ctx, "c", TargetStopped))
	must(t, h.ResetOffsets(ctx, "c"))
	must(t, h.AlterOffsets(ctx, "c", []runner.Offset{{Partition: connect.Fields{"task": connect.Int64(0)}, Offset: connect.Fields{"n": connect.Int64(77)}}}))
	f.await(h, "c", "STOPPED")
	if offsets, err := h.Offsets(ctx, "c"); err != nil || len(offsets) != 1 || offsets[0].Offset["n"] != connect.Int64(77) {
		t.Fatalf("offsets are %v, %v", offsets, err)
	}
	must(t, h.ResetTopics(ctx, "c"))
	if topics, _ := h.Topics(ctx, "c"); len(topics) > 0 {
		t.Fatalf("topics after a reset: %v", topics)
	}
	must(t, h.Delete(ctx, "c"))
	if names := h.Connectors(ctx); len(names) > 0 {
		t.Fatalf("connectors after a delete: %v", names)
	}
}

func TestSplitFailsRetriesAndRefreshes(t *testing.T) {
	f, ctx := newFleet(t, standalone(t)), t.Context()
	h := f.start("a")
	f.with(func() { f.splitErr = errors.New("no such table") })
	f.create(h, config(2))
	if status := f.await(h, "c", "FAILED"); !strings.Contains(status.Connector.Trace, "no such table") {
		t.Fatalf("the trace is %q", status.Connector.Trace)
	}
	f.with(func() { f.splitErr, f.limit = connect.Retry(errors.New("it is down")), 1 })
	_, _, err := h.Put(ctx, "c", config(2, "refresh", "20"))
	must(t, err)
	if status := f.await(h, "c", "RUNNING"); status.Connector.Trace != "it is down" {
		t.Fatalf("the trace is %q", status.Connector.Trace)
	}
	f.with(func() { f.splitErr = nil })
	f.await(h, "c", "RUNNING RUNNING@a")
	f.with(func() { f.limit = 2 })
	f.await(h, "c", "RUNNING RUNNING@a RUNNING@a")
	f.awaitOpens(3)
}
