package streams_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/serde"
	"github.com/klamm-io/klamm/streams/streamstest"
)

func TestJoinWithTableOrGlobalMatchesModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		top, left, view := streams.NewTopology(), rapid.Bool().Draw(t, "left join"), drawJoinView(t)
		shape := rapid.SampledFrom([]string{"table", "rekeyed", "global"}).Draw(t, "shape")
		s, right, opts := streams.NewStream(top, joinLeft), joinRight, []streamstest.Option{streamstest.WithPartitions(3)}
		right.Key = serde.JSON[string]()
		// The key that a record looks up, for a global table, comes from its value.
		pick := func(_, v string) string { return append(joinKeys[:4:4], joinNull)[int(v[len(v)-1])%5] }
		switch shape {
		case "global":
			view.value = func(v string) (string, bool) { return v, true }
			g := streams.NewGlobalTable(top, streams.NewTopic(right.Name, serde.Nullable(right.Key), right.Value), "g")
			key := func(k, v string) *string {
				if picked := pick(k, v); picked != joinNull {
					return &picked
				}
				return nil
			}
			if opts = append(opts, streamstest.WithTopicPartitions("right", 2)); left {
				s = streams.LeftJoinGlobal(s, g, key, joinOptional)
			} else {
				s = streams.JoinGlobal(s, g, key, joinInner)
			}
		default:
			if shape == "rekeyed" {
				s, opts = streams.SelectKey(s, func(_, v string) string { return joinKeys[len(v)] }), append(opts, streamstest.WithTopicPartitions("left", 2))
			} else {
				right = joinRight
			}
			if table := view.table(streams.NewTable(top, right, "r")); left {
				s = streams.LeftJoinTable(s, table, "joined", joinOptional)
			} else {
				s = streams.JoinTable(s, table, "joined", joinInner)
			}
		}
		s.To(joinOut)
		d := drawJoinDriver(t, top, opts...)
		in, out, records := joinInputs{streamstest.Input(d, joinLeft), streamstest.Input(d, right)}, streamstest.Output(d, joinOut), drawJoinRecords(t)
		for i, r := range records {
			r.send(in)
			disturbJoin(t, d)
			lookup := r.Key
			switch shape {
			case "rekeyed":
				r.Key = joinKeys[len(r.Value)]
				lookup = r.Key
			case "global":
				lookup = pick(r.Key, r.Value)
			}
			var want []string
			found, ok := view.rows(records[:i], 1)[lookup]
			if !ok {
				found = joinNull
			}
			if r.Side == 0 && r.Value != joinNull && (ok || left) {
				want = append(want, joinResult(r.Key, r.Value+"+"+found, r.Ms))
			}
			wantJoinResults(t, joinResults(out), want...)
		}
	})
}
