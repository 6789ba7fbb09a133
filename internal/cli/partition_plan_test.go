package cli

import (
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/klamm-io/klamm/internal/admin"
)

func TestPlanFilesAreReadAsPeopleSaveThem(t *testing.T) {
	const plan = "{\"version\":1,\r\n\"partitions\":[{\"topic\":\"t\",\"partition\":0,\"replicas\":[2,0],\"log_dirs\":[\"any\",\"any\"]}]}\r\n"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plan)
	for _, text := range []string{plan, "\ufeff" + plan, wide, strings.Replace(plan, `"version":1,`, "", 1)} {
		if got, err := readPlanFile("-", strings.NewReader(text)); err != nil || len(got.replicas) != 1 || len(got.logDirs) != 0 || brokersCell(got.replicas[admin.TopicPartition{Topic: "t", Partition: 0}]) != "2,0" {
			t.Errorf("%q gave %v, %v", text, got, err)
		}
	}
}

func TestFaultsOfPlanFilesAreNamed(t *testing.T) {
	entry := func(fields string) string { return "{\"partitions\":[\n{" + fields + "}]}" }
	const good = `"topic":"t","partition":0,"replicas":[1]`
	for text, want := range map[string]string{
		" \n":                                 "it is empty",
		"Proposed partition reassignment\n{}": "line 1 is not JSON",
		entry(good) + "\n" + entry(good):      "line 3 is not JSON",
		`[]`:                                  "the plan cannot take a JSON array",
		`{"topics":[{"topic":"t"}]}`:          `no list of "partitions"`,
		`{"version":2,"partitions":[]}`:       "version is 2",
		entry(good + "},{" + good):            `entry 2 of "partitions": partition 0 of topic "t" is listed twice`,
		entry(good + `,"Partition":1`):        `line 2: "Partition" is given twice`,
		entry(good + `,"log_dirs":[]`):        `"log_dirs" must have a path or "any" for each`,
		entry(`"topic":"t","replicas":[1]`):   `"partition" is missing`,
		entry(`"partition":0,"replicas":[1]`): `"topic" is missing`,
		entry(`"topic":"t","partition":"0"`):  `line 2: "partitions.partition" cannot take a JSON string`,
		entry(`"topic":"t","partition":0`):    `"replicas" must list`,
		entry(good[:len(good)-1] + ",null]"):  `"replicas" must list`,
		entry(good[:len(good)-1] + ",1]"):     "broker 1 is listed twice",
		entry(good[:len(good)-1] + ",-1]"):    "-1 is no broker's id",
	} {
		if _, err := readPlanFile("-", strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
}

func TestRates(t *testing.T) {
	for text, want := range map[string]int64{
		"1048576": 1 << 20, "50MB": 50e6, "50 mb/s": 50e6, "1.5GiB": 3 << 29, "10k": 10e3,
		"": 0, "50": 0, "0MB": 0, "-5MB": 0, "50Mb": 0, "50Mbit": 0, "1,5MB": 0, "NaN": 0, "1e30": 0,
	} {
		if got, err := parseRate(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q gave %d, %v, want %d", text, got, err, want)
		}
	}
}

func TestDrainKeepsRacksApartAndEvensTheLoad(t *testing.T) {
	r := admin.Roster{Brokers: []admin.Registration{
		{ID: 1, Rack: "a"}, {ID: 2, Rack: "b"}, {ID: 3, Rack: "b"}, {ID: 4, Rack: "a"}, {ID: 5, Rack: "a"}, {ID: 6, Rack: "c", Fenced: true},
	}}
	current := map[admin.TopicPartition][]int32{{Topic: "other", Partition: 0}: {4}, {Topic: "t", Partition: 0}: {1, 2}, {Topic: "t", Partition: 1}: {2, 1}, {Topic: "t", Partition: 2}: {1, 2}, {Topic: "t", Partition: 3}: {2, 4}}
	got, err := planDrain(1, r, current)
	want := map[admin.TopicPartition][]int32{{Topic: "t", Partition: 0}: {5, 2}, {Topic: "t", Partition: 1}: {2, 5}, {Topic: "t", Partition: 2}: {4, 2}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("the plan is %v, %v, want %v", got, err, want)
	}
}
