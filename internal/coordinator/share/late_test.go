package share

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestALateCopyOfAResetChangesNothing(t *testing.T) {
	b := newBench(t)
	b.expect(nil, Initialize, b.key, Update{StateEpoch: 1, Start: 3})
	b.expect(nil, Read, b.key, Update{LeaderEpoch: 1})
	b.expect(nil, Write, b.key, Update{1, 1, 7, nil})
	b.reload()
	b.expect(nil, Initialize, b.key, Update{StateEpoch: 1, Start: 3})
	equal(t, "the state", b.expect(nil, Summarize, b.key, Update{}).Summary, Summary{1, 1, 7, 0})
}

func TestALateDeletionSparesNewerState(t *testing.T) {
	b := newBench(t)
	b.open(b.key)
	b.expect(nil, Delete, b.key, Update{StateEpoch: 2})
	b.expect(nil, Initialize, b.key, Update{StateEpoch: 2, Start: 3})
	b.expect(nil, Delete, b.key, Update{StateEpoch: 2})
	equal(t, "the start", b.expect(nil, Read, b.key, Update{LeaderEpoch: 1}).Start, 3)
	b.expect(nil, Initialize, b.key, Update{StateEpoch: 3, Start: 4})
	b.expect(kerr.FencedStateEpoch, Delete, b.key, Update{StateEpoch: 2})
	equal(t, "the start after a reset", b.expect(nil, Read, b.key, Update{LeaderEpoch: 1}).Start, 4)
}

func TestADeletionFencesEarlierCallsForAWhile(t *testing.T) {
	b, all := newBench(t), func(most int64) int64 { return most }
	b.expect(nil, Delete, b.key, Update{StateEpoch: 5})
	b.expect(nil, Delete, b.key, Update{StateEpoch: 2})
	b.idle(graveLife-time.Minute, all)
	b.reload()
	b.expect(kerr.FencedStateEpoch, Initialize, b.key, Update{StateEpoch: 4, Start: 3})
	b.expect(kerr.InvalidRequest, Read, b.key, Update{LeaderEpoch: 1})
	b.expect(kerr.FencedStateEpoch, Write, b.key, Update{5, 1, 7, nil})
	equal(t, "the summary", b.expect(nil, Summarize, b.key, Update{}).Summary, Summary{5, 0, -1, -1})
	b.idle(time.Hour, all)
	equal(t, "entries at rest", len(b.Machine.entries), 0)
	equal(t, "deadline at rest", b.Machine.Deadline(), time.Time{})
}
