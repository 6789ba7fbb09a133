package streams_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/streams"
)

func TestNilFunctionsAreFaultsOfTheTopology(t *testing.T) {
	top := streams.NewTopology()
	s, table := streams.NewStream(top, plainTopic("a")), streams.NewTable(top, plainTopic("b"), "b")
	var join func(string, string, string) string
	s.Filter(nil).Peek(nil).Branch(nil)
	streams.MapTable[string, string, string](table, nil)
	streams.Join(s, s, "streams", streams.Within(0), join)
	streams.JoinTable(s, table, "lookup", join)
	streams.JoinTables(table, table, "tables", join)
	faults := fmt.Sprint(top.Check())
	for _, step := range []string{"Filter", "Peek", "Branch", "MapTable", "join streams", "join lookup", "join tables"} {
		if !strings.Contains(faults, step+" is given a nil function") {
			t.Errorf("%s is not among the faults:\n%s", step, faults)
		}
	}
}
