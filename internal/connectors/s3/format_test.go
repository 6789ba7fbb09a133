package s3

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math/big"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/klamm-io/klamm/connect"
)

func TestKeysAndRejections(t *testing.T) {
	field := []string{"partitioner.class", byField, "partition.field.name", "k"}
	fromField := []string{"partitioner.class", byDay, "timestamp.extractor", "RecordField", "timestamp.field", "k", "timezone", "Europe/Vienna"}
	asParquet := []string{"format.class", formatParquet}
	const name = "/t+2+0000000000.json"
	for _, c := range []struct {
		settings     []string
		value        connect.Data
		key, refusal string
	}{
		{nil, keyed(0, nil), "topics/t/partition=2" + name, ""},
		{field, keyed(0, connect.String("../a b/é%=\n")), "topics/t/k=..%2Fa b%2Fé%25%3D%0A" + name, ""},
		{field, keyed(0, nil), "topics/t/k=null" + name, ""},
		{[]string{"partitioner.class", byHour, "timestamp.extractor", "Record", "timezone", "Asia/Kolkata"}, keyed(0, nil), "topics/t/year=2024/month=12/day=31/hour=05" + name, ""},
		{[]string{"partitioner.class", byTime, "timestamp.extractor", "Record", "path.format", "YYYY/MM/dd/HHmm/", "partition.duration.ms", "1200000", "topics.dir", ""}, keyed(0, nil), "t/2024/12/30/2320" + name, ""},
		{fromField, keyed(0, connect.String("2024-03-31T12:00:00.5Z")), "topics/t/year=2024/month=03/day=31" + name, ""},
		{fromField, keyed(0, connect.String("soon")), "", "ISO 8601"},
		{field, keyed(0, connect.String(strings.Repeat("x", 300))), "", "longer than"},
		{field, keyed(0, connect.Float64(1)), "", "of type double"},
		{field, connect.Data{Value: connect.String("x")}, "", "no field k"},
		{nil, connect.Data{}, "", "behavior.on.null.values"},
		{[]string{"behavior.on.null.values", "ignore"}, connect.Data{}, "", ""},
		{nil, keyed(0, connect.String("\xff")), "", "UTF-8"},
		{[]string{"format.class", formatBytes}, keyed(0, nil), "", "ByteArrayConverter"},
		{asParquet, keyed(0, nil), "", "schemas.enable"},
		{asParquet, connect.Data{Schema: &connect.Schema{Type: connect.TypeInt8}, Value: connect.String("x")}, "", "not the int8"},
		{asParquet, connect.Data{Schema: &connect.Schema{Type: connect.TypeStruct}, Value: connect.Struct{}}, "", "must have fields"},
		{asParquet, connect.Data{Schema: connect.DecimalSchema(2), Value: connect.NewDecimal(new(big.Int).Lsh(big.NewInt(1), 130))}, "", "more digits"},
	} {
		f := newFake(t)
		err := f.open(c.settings...).Put(t.Context(), []connect.SinkRecord{record(0, c.value)})
		if data := f.data(); (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) || len(data) != min(1, len(c.key)) || c.key != "" && data[c.key] == "" {
			t.Errorf("%v: got %q and %v, want %q and %q", c.settings, data, err, c.key, c.refusal)
		}
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	f := newFake(t)
	for want, pairs := range map[string][]string{
		"partition.field.name":  {"partitioner.class", byField},
		"partition.duration.ms": {"partitioner.class", byTime},
		"path.format":           {"partitioner.class", byTime, "partition.duration.ms", "1", "path.format", "year=YYYY"},
		"locale":                {"partitioner.class", byTime, "partition.duration.ms", "1", "path.format", "MMM", "locale", "fr-FR"},
		"timezone":              {"timezone", "Mars"},
		"topics.dir":            {"topics.dir", "a/../b"},
		"store.kafka.keys":      {"store.kafka.keys", "true"},
		"aws.secret.access.key": {"aws.secret.access.key", ""},
		"s3.compression.type":   {"format.class", formatParquet, "s3.compression.type", "gzip"},
	} {
		err := validate(t.Context(), connect.Env{}, f.config(pairs...))
		if got, ok := errors.AsType[*connect.SettingError](err); !ok || got.Name != want {
			t.Errorf("%v gave %v, want a fault in %s", pairs, err, want)
		}
	}
}

func TestBytesWithGzip(t *testing.T) {
	f := newFake(t)
	s := f.open("format.class", formatBytes, "format.bytearray.separator", `\t`, "s3.compression.type", "gzip", "flush.size", "2")
	must(t, s.Put(t.Context(), []connect.SinkRecord{record(0, connect.Data{Value: connect.Bytes("a")}), record(1, connect.Data{Value: connect.Bytes("\xff")})}))
	r, err := gzip.NewReader(strings.NewReader(f.data()["topics/t/partition=2/t+2+0000000000.bin.gz"]))
	must(t, err)
	if got, err := io.ReadAll(r); err != nil || string(got) != "a\t\xff\t" {
		t.Fatalf("got %q, %v", got, err)
	}
}

func TestParquetHasAnObjectForEachSchema(t *testing.T) {
	nested := func() *connect.Schema {
		text := &connect.Schema{Type: connect.TypeString, Optional: true}
		return &connect.Schema{Type: connect.TypeStruct, Fields: []connect.Field{
			{Name: "z", Schema: &connect.Schema{Type: connect.TypeInt64}},
			{Name: "a", Schema: &connect.Schema{Type: connect.TypeArray, Optional: true, Items: &connect.Schema{Type: connect.TypeMap, Keys: text, Items: text}}},
		}}
	}
	k, v := connect.String("k"), connect.String("v")
	for name, c := range codecs {
		f := newFake(t)
		must(t, f.open("format.class", formatParquet, "flush.size", "4", "parquet.codec", name).Put(t.Context(), []connect.SinkRecord{
			record(0, connect.Data{Schema: nested(), Value: connect.Struct{connect.Int64(1), connect.Array{connect.Map{{Key: k, Value: v}, {Key: v}}, connect.Map{}}}}),
			record(1, connect.Data{Schema: nested(), Value: connect.Struct{connect.Int64(2), nil}}),
			record(2, connect.Data{Schema: &connect.Schema{Type: connect.TypeString}, Value: v}),
			record(3, connect.Data{Schema: nested(), Value: connect.Struct{connect.Int64(3), connect.Array{}}}),
		}))
		// Each value is followed by its repetition and definition levels.
		for offset, want := range map[int]string{
			0: "z: 1/00 k/03 v/23 <null>/12 v/04 <null>/23 <null>/12 2/00 <null>/00 <null>/00 3/00 <null>/01 <null>/01",
			2: "value: v/00",
		} {
			r := parquet.NewReader(strings.NewReader(f.data()[fmt.Sprintf("topics/t/partition=2/t+2+%010d%s.parquet", offset, c.infix)]))
			rows, got := make([]parquet.Row, 9), r.Schema().Fields()[0].Name()+":"
			n, _ := r.ReadRows(rows)
			for _, row := range rows[:n] {
				for _, value := range row {
					got += fmt.Sprintf(" %s/%d%d", value.String(), value.RepetitionLevel(), value.DefinitionLevel())
				}
			}
			if got != want {
				t.Errorf("%s: got %s, want %s", name, got, want)
			}
		}
	}
}
