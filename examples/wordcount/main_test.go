package main

import (
	"maps"
	"testing"

	"github.com/klamm-io/klamm/streams/streamstest"
)

func TestCountsSurviveARestart(t *testing.T) {
	d := streamstest.New(t, topology("in", "out"), streamstest.WithPartitions(3))
	in, out := streamstest.Input(d, lines("in")), streamstest.Output(d, counts("out"))

	in.Send(nil, "To be, or\tnot  to be")
	in.Send(nil, " ")
	d.Restart()
	in.Send(nil, "not to be\n")

	got := map[string]int64{}
	for _, r := range out.Records() {
		got[r.Key] = r.Value
	}
	if want := map[string]int64{"To": 1, "be,": 1, "or": 1, "not": 2, "to": 2, "be": 2}; !maps.Equal(got, want) {
		t.Errorf("the counts are %v, want %v", got, want)
	}
}
