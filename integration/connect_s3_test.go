//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

const s3Envelope = `{"schema":{"type":"struct","fields":[{"field":"n","type":"int64"},{"field":"region","type":"string"},
{"field":"at","type":"int64","name":"org.apache.kafka.connect.data.Timestamp"},{"field":"day","type":"int32","name":"org.apache.kafka.connect.data.Date"},
{"field":"price","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}},
{"field":"tags","type":"map","keys":{"type":"string"},"values":{"type":"boolean"}},
{"field":"more","type":"struct","optional":true,"fields":[{"field":"list","type":"array","items":{"type":"int16","optional":true}}]}]},
"payload":{"n":%d,"region":"eu/%d","at":1700000000123,"day":19000,"price":"z8c=","tags":{"a":true},"more":%s}}`

// readParquet prints each row of each file in a directory as a line of JSON.
const readParquet = `
import json, pathlib, sys, pyarrow.parquet
for path in pathlib.Path(sys.argv[1]).iterdir():
    for row in pyarrow.parquet.ParquetFile(path).read().to_pylist():
        print(json.dumps(row, default=str, separators=(",", ":")))
`

func TestConnectS3HoldsEachRecordOnceAfterKills(t *testing.T) {
	const rounds, perRound = 3, 2000
	python, store, brokers := condaProgram(t, "python"), startSeaweed(t), startNode(t)
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers), kgo.DefaultProduceTopic("orders"), kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	must(t, err)
	defer client.Close()
	admin := kadm.NewClient(client)
	_, err = admin.CreateTopic(t.Context(), 2, 1, nil, "orders")
	must(t, err)

	worker := startDistributed(t, brokers, "session.timeout.ms=2000\nconsumer.session.timeout.ms=2000\nconsumer.heartbeat.interval.ms=300", "AWS_EC2_METADATA_DISABLED=true")
	formats := map[string]string{"json": "json.JsonFormat", "parquet": "parquet.ParquetFormat"}
	for name, class := range formats {
		worker.run(t, name, 1, map[string]string{
			"connector.class": "io.confluent.connect.s3.S3SinkConnector", "topics": "orders", "topics.dir": name,
			"store.url": store.url, "s3.bucket.name": seaweedBucket, "s3.region": seaweedRegion, "aws.access.key.id": seaweedKey, "aws.secret.access.key": seaweedSecret,
			"format.class": "io.confluent.connect.s3.format." + class, "flush.size": "170", "rotate.schedule.interval.ms": "700", "timezone": "UTC",
			"partitioner.class": "io.confluent.connect.storage.partitioner.FieldPartitioner", "partition.field.name": "region",
		})
	}
	for round := range rounds {
		before := len(store.keys(t, "parquet/orders/"))
		var records []*kgo.Record
		for n := round * perRound; n < (round+1)*perRound; n++ {
			records = append(records, &kgo.Record{Value: fmt.Appendf(nil, s3Envelope, n, n%3, []string{"null", `{"list":[1,null]}`}[n%2])})
		}
		must(t, client.ProduceSync(t.Context(), records...).FirstErr())
		if round == rounds-1 {
			break
		}
		worker.await(t, func() error {
			if len(store.keys(t, "parquet/orders/")) < before+4 {
				return fmt.Errorf("too few objects were written in round %d", round)
			}
			return nil
		})
		worker.kill()
		worker.start(t)
	}

	for name := range formats {
		worker.await(t, func() error {
			var reply struct {
				Offsets []struct{ Offset map[string]int }
			}
			err, committed := worker.try(t, http.MethodGet, "/connectors/"+name+"/offsets", nil, &reply), 0
			for _, partition := range reply.Offsets {
				committed += partition.Offset["kafka_offset"]
			}
			if err == nil && committed != rounds*perRound {
				return fmt.Errorf("%s has committed %d records", name, committed)
			}
			return err
		})
	}
	var lines strings.Builder
	for _, key := range store.keys(t, "json/orders/region=eu%2F") {
		lines.Write(store.get(t, key))
	}
	wantOrders(t, lines.String(), rounds*perRound, `{"n":1,"region":"eu/1","at":1700000000123,"day":19000,"price":"z8c=","tags":{"a":true},"more":{"list":[1,null]}}`)
	dir := t.TempDir()
	for i, key := range store.keys(t, "parquet/orders/region=eu%2F") {
		must(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), store.get(t, key), 0o600))
	}
	wantOrders(t, command{args: []string{python, "-c", readParquet, dir}}.run(t), rounds*perRound,
		`{"n":1,"region":"eu/1","at":"2023-11-14 22:13:20.123000+00:00","day":"2022-01-08","price":"-123.45","tags":[["a",true]],"more":{"list":[1,null]}}`)
}

func wantOrders(t *testing.T, lines string, count int, second string) {
	t.Helper()
	seen := make([]int, count)
	for line := range strings.Lines(lines) {
		var order struct{ N int }
		must(t, json.Unmarshal([]byte(line), &order))
		if seen[order.N]++; order.N == 1 && line != second+"\n" {
			t.Errorf("got %s, want %s", line, second)
		}
	}
	if n := slices.IndexFunc(seen, func(times int) bool { return times != 1 }); n >= 0 {
		t.Errorf("record %d was written %d times", n, seen[n])
	}
}
