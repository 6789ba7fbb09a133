package plainjson

import (
	"math"
	"testing"

	"github.com/klamm-io/klamm/connect"
)

func TestAppend(t *testing.T) {
	schema := &connect.Schema{Type: connect.TypeStruct, Fields: []connect.Field{{Name: "z"}, {Name: "a"}}}
	got, err := Append(nil, connect.Data{Schema: schema, Value: connect.Struct{
		connect.Array{nil, connect.Int8(-1), connect.Float64(2), connect.Float32(0.1), connect.Float64(math.NaN()), connect.Bytes{255}, connect.String("é<\"\\\n\x00")},
		connect.Map{{Key: connect.String("k"), Value: connect.Map{{Key: connect.Int32(1), Value: connect.Bool(true)}}}},
	}})
	if want := `{"z":[null,-1,2.0,0.1,"NaN","/w==","é<\"\\\n\u0000"],"a":{"k":[[1,true]]}}`; err != nil || string(got) != want {
		t.Errorf("got %s, %v, want %s", got, err, want)
	}
	deep := connect.Array{}
	for range maxDepth + 1 {
		deep = connect.Array{deep}
	}
	for _, bad := range []connect.Value{connect.String("\xff"), connect.Struct{nil}, deep} {
		if _, err := Append(nil, connect.Data{Value: bad}); err == nil {
			t.Errorf("a bad %s was written", bad.Type())
		}
	}
}
