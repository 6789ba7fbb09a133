package streams_test

import (
	"encoding/hex"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/streams"
	"github.com/klamm-io/klamm/streams/internal/task"
	"github.com/klamm-io/klamm/streams/serde"
	"github.com/klamm-io/klamm/streams/streamstest"
)

// kafkaFile returns a file of Kafka Streams' results, whose layout is in the README beside it.
func kafkaFile(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", "kafka", name))
	if err != nil || len(content) == 0 {
		t.Fatalf("%s is missing or empty: %v", name, err)
	}
	return strings.TrimSpace(string(content))
}

func kafkaNumber(t *testing.T, text string) int64 {
	t.Helper()
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

// kafkaOmits has the results, by topology and input, that Kafka Streams owes and does not give. It can overlook
// an unmatched record for a while after its window has closed, and here a late partner or the input's end comes first.
var kafkaOmits = map[string][]string{
	"stream-stream left 5 5 7: 4":   {"b,s-,76"},
	"stream-stream left 8 0 0: 0":   {"a,e-,6"},
	"stream-stream left 8 0 0: 8":   {"a,a-,1"},
	"stream-stream left 8 0 0: 11":  {"b,C-,153"},
	"stream-stream outer 5 5 7: 3":  {"b,-b,104"},
	"stream-stream outer 5 5 7: 4":  {"b,s-,76"},
	"stream-stream outer 5 5 7: 5":  {"b,c-,104"},
	"stream-stream outer 5 5 7: 15": {"b,-h,108"},
	"stream-stream outer 8 0 0: 0":  {"a,e-,6"},
	"stream-stream outer 8 0 0: 8":  {"a,a-,1"},
	"stream-stream outer 8 0 0: 11": {"b,C-,153"},
	"stream-stream outer 8 0 0: 15": {"b,-m,113", "b,-u,113"},
}

func TestSameResultsAsKafkaStreams(t *testing.T) {
	inputs := strings.Split(kafkaFile(t, "inputs.txt"), "\n")
	for section := range strings.SplitSeq(strings.TrimPrefix(kafkaFile(t, "results.txt"), "# "), "\n# ") {
		lines := strings.Split(section, "\n")
		spec, results := strings.Fields(lines[0]), lines[1:]
		t.Run(lines[0], func(t *testing.T) {
			if len(results) != len(inputs) {
				t.Fatalf("%d results for %d inputs", len(results), len(inputs))
			}
			for i, input := range inputs {
				want := slices.Concat(strings.Fields(results[i])[1:], kafkaOmits[fmt.Sprintf("%s: %d", lines[0], i)])
				for _, cache := range []string{"off", "on"} {
					got := kafkaRun(t, spec, input, cache == "on")
					if cache == "on" && slices.Contains([]string{"regroup", "table-table", "foreign-key"}, spec[0]) {
						got, want = kafkaValues(got), kafkaValues(want)
					}
					if ours, theirs := kafkaExcess(got, want), kafkaExcess(want, got); len(ours)+len(theirs) > 0 {
						t.Errorf("input %d, cache %s: %s\nonly here: %v\nonly in Kafka Streams: %v", i, cache, input, ours, theirs)
					}
				}
			}
		})
	}
}

// kafkaValues leaves out what depends on the updates that a cache skips, in Kafka Streams
// too: the times of rows that follow from other tables, and groups that are empty again.
func kafkaValues(results []string) (rows []string) {
	for _, result := range results {
		if row := result[:strings.LastIndex(result, ",")]; !strings.HasSuffix(row, ",0") {
			rows = append(rows, row)
		}
	}
	return rows
}

func kafkaExcess(of, over []string) []string {
	of = slices.Clone(of)
	for _, s := range over {
		if i := slices.Index(of, s); i >= 0 {
			of = slices.Delete(of, i, i+1)
		}
	}
	return of
}

// kafkaRun returns the final results in the form of results.txt.
func kafkaRun(t *testing.T, spec []string, input string, cache bool) (results []string) {
	var options []streamstest.Option
	if cache {
		options = append(options, streamstest.WithCache())
	}
	d := streamstest.New(t, kafkaTopology(t, spec), options...)
	sides := map[string]*streamstest.In[string, string]{"L": streamstest.Input(d, kafkaTopic("left")), "R": streamstest.Input(d, kafkaTopic("right"))}
	out := streamstest.Output(d, kafkaTopic("out"))
	for record := range strings.FieldsSeq(input) {
		f := strings.Split(record, ",")
		sides[f[0]].SendRecord(streams.Record[string, string]{
			Key: f[1], NullKey: f[1] == "-", Value: f[2], NullValue: f[2] == "-", Time: time.UnixMilli(kafkaNumber(t, f[3])),
		})
	}
	d.Commit()

	isStream, rows := strings.HasPrefix(spec[0], "stream-") || slices.Contains(spec, "closed"), map[string]string{}
	for _, r := range out.Records() {
		if r.NullKey {
			r.Key = "-"
		}
		if r.NullValue {
			r.Value = "-"
		}
		switch text := fmt.Sprintf("%s,%s,%d", r.Key, r.Value, r.Time.UnixMilli()); {
		case isStream:
			results = append(results, text)
		case r.NullValue:
			delete(rows, r.Key)
		default:
			rows[r.Key] = text
		}
	}
	return slices.AppendSeq(results, maps.Values(rows))
}

func TestSameKeysAsKafkaStreams(t *testing.T) {
	for line := range strings.Lines(kafkaFile(t, "keys.txt")) {
		f := strings.Fields(line)
		if got := task.PartitionOf([]byte(f[0]), 7); int64(got) != kafkaNumber(t, f[1]) {
			t.Errorf("%s is in partition %d, want %s", f[0], got, f[1])
		}
		start := time.UnixMilli(kafkaNumber(t, f[3])).UTC()
		window := streams.Windowed[string]{Key: f[0], Start: start, End: start.Add(time.Minute)}
		for want, s := range map[string]serde.Serde[streams.Windowed[string]]{
			f[4]: streams.TimeWindowSerde(serde.String(), time.Minute),
			f[5]: streams.SessionWindowSerde(serde.String()),
		} {
			encoded, err := s.Append(nil, window)
			if err != nil || hex.EncodeToString(encoded) != want {
				t.Errorf("%v is %x, %v; want %s", window, encoded, err, want)
			}
			if decoded, err := s.Decode(encoded); err != nil || decoded != window {
				t.Errorf("%s is %v, %v; want %v", want, decoded, err, window)
			}
			top, topic := streams.NewTopology(), streams.NewTopic("in", s, serde.String())
			streams.NewStream(top, topic).Repartition("placed", 7)
			d := streamstest.New(t, top)
			d.Hold()
			streamstest.Input(d, topic).Send(window, "")
			if got := d.Held(); len(got) != 1 || int64(got[0].Index) != kafkaNumber(t, f[2]) {
				t.Errorf("%v is in %v, want partition %s", window, got, f[2])
			}
		}
	}
}
