package txn

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator"
	"github.com/klamm-io/klamm/internal/coordinator/coordinatortest"
	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// stage plays scenarios on the transactional id "x", with the topic "t" of three partitions.
type stage struct {
	*coordinatortest.Bench[*Shard]
	out strings.Builder
	// waiting has a function for each unanswered request, which prints the answer if there is one now.
	waiting []func() bool
	nextID  int64
}

func (st *stage) finish(_ *Shard, _ *coordinator.Step, d decision) {
	fmt.Fprintf(&st.out, "markers %d/%d commit=%t v2=%t inherited=%t %v\n", d.ProducerID, d.Epoch, d.Commit, d.v2, d.inherited, d.partitions)
}

func (st *stage) count(why outcome) { fmt.Fprintf(&st.out, "counted %s\n", why) }

func codeName(err error) string {
	if err == nil {
		return "OK"
	}
	return kerr.TypedErrorForCode(kafkaerr.Code(err)).Message
}

// grant asks as the service does, a second time if the shard needs a producer id.
func (st *stage) grant(name string, spareID int64, decide func(*coordinator.Step, int64, grantReply)) {
	reply := coordinator.NewReply[grant]()
	st.Do(func(s *coordinator.Step) { decide(s, spareID, grantReply{reply}) })
	st.waiting = append(st.waiting, func() bool {
		g, answered := coordinatortest.Answered(reply)
		if g.err == errNeedsID { //nolint:errorlint // It is never wrapped.
			st.nextID++
			st.grant(name, st.nextID, decide)
		} else if answered {
			fmt.Fprintf(&st.out, "%s: %s %d/%d\n", name, codeName(g.err), g.ID, g.Epoch)
		}
		return answered
	})
}

func (st *stage) add(name string, e Enlistment) {
	reply := coordinator.NewReply[[]error]()
	st.Do(func(s *coordinator.Step) { st.Machine.add(s, e, reply) })
	st.waiting = append(st.waiting, func() bool {
		errs, answered := coordinatortest.Answered(reply)
		if answered {
			fmt.Fprintf(&st.out, "%s:", name)
			for _, err := range errs {
				fmt.Fprintf(&st.out, " %s", codeName(err))
			}
			st.out.WriteByte('\n')
		}
		return answered
	})
}

func (st *stage) play(t *testing.T, d *datadriven.TestData) {
	as, timeoutMs, text := Nobody, 60_000, ""
	var indexes []int
	d.MaybeScanArgs(t, "timeout", &timeoutMs)
	d.MaybeScanArgs(t, "p", &indexes)
	if d.MaybeScanArgs(t, "as", &text) {
		if _, err := fmt.Sscanf(text, "%d/%d", &as.ID, &as.Epoch); err != nil {
			t.Fatal(err)
		}
	}
	switch d.Cmd {
	case "init":
		st.grant(d.Cmd, noID, func(s *coordinator.Step, spareID int64, r grantReply) {
			st.Machine.init(s, Init{ID: "x", Producer: as, TimeoutMs: int32(timeoutMs)}, spareID, r)
		})
	case "commit", "abort":
		req := End{ID: "x", Producer: as, Commit: d.Cmd == "commit", V2: d.HasArg("v2")}
		st.grant(d.Cmd, noID, func(s *coordinator.Step, spareID int64, r grantReply) { st.Machine.end(s, req, spareID, r) })
	case "add", "verify":
		e := Enlistment{ID: "x", ProducerID: as.ID, Epoch: as.Epoch, VerifyOnly: d.Cmd == "verify"}
		for _, index := range indexes {
			e.Partitions = append(e.Partitions, Partition{"t", int32(index)})
		}
		st.add(d.Cmd, e)
	case "marked":
		st.Do(func(s *coordinator.Step) { st.Machine.complete(s, "x") })
	case "wear-out":
		worn := st.Machine.ids["x"].state
		worn.Epoch = lastEpoch
		st.Do(func(s *coordinator.Step) { st.Machine.save(s, "x", worn) })
	case "pass":
		span, err := time.ParseDuration(d.CmdArgs[0].Key)
		if err != nil {
			t.Fatal(err)
		}
		st.Pass(span)
	case "failover":
		st.waiting = nil
		st.Compact(rand.New(rand.NewPCG(uint64(len(st.Log)), 0)))
		st.Reload()
	case "describe":
		got := st.Machine.describe("x")
		fmt.Fprintf(&st.out, "%s %s %d/%d %v\n", codeName(kerr.ErrorForCode(got.ErrorCode)), got.State, got.ProducerID, got.ProducerEpoch, Flatten(got.Topics))
	default:
		t.Fatalf("unknown command %s", d.Cmd)
	}
}

func (st *stage) collect() {
	for i := 0; i < len(st.waiting); {
		if st.waiting[i]() {
			st.waiting = slices.Delete(st.waiting, i, i+1)
		} else {
			i++
		}
	}
}

func newStage(tb testing.TB, settings ...string) *stage {
	st := &stage{}
	st.Bench = coordinatortest.New(tb, func() *Shard { return newShard(st) }, settings...)
	st.CreateTopic("t", 3)
	return st
}

func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		st := newStage(t)
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			st.out.Reset()
			st.play(t, d)
			st.collect()
			return st.out.String()
		})
	})
}
