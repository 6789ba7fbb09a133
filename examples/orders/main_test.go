package main

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/streamstest"
)

func TestRevenue(t *testing.T) {
	top, _ := topology()
	d := streamstest.New(t, top, streamstest.WithPartitions(3))
	in, out := streamstest.Input(d, orders), streamstest.Output(d, revenue)
	streamstest.Input(d, customers).Send("ada", customer{"UK"})
	in.Send("order-1", order{"ada", 500})
	in.Send("order-2", order{"ada", 250})
	d.Restart()
	in.SendAt("order-3", order{"ada", 100}, d.Now().Add(2*time.Minute))

	if got := out.Records(); len(got) != 1 || got[0].Key.Key != "UK" || got[0].Value != 750 {
		t.Errorf("got %+v, want the first minute's 750", got)
	}
}

func TestQueries(t *testing.T) {
	top, largest := topology()
	d := streamstest.New(t, top, streamstest.WithPartitions(3))
	streamstest.Input(d, customers).Send("ada", customer{"UK"})
	for _, cents := range []int64{250, 500, 100} {
		streamstest.Input(d, orders).Send("order", order{"ada", cents})
	}
	for name, want := range map[string]string{"ada": "500\n", "bob": "404 page not found\n"} {
		reply := httptest.NewRecorder()
		queries(streams.NewView(d, largest))(reply, httptest.NewRequest(http.MethodGet, "/?customer="+name, nil))
		if got := reply.Body.String(); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
