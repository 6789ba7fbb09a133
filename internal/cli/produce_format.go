package cli

import (
	"bytes"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/partitioner"
)

// lineFormat turns input lines into records.
type lineFormat struct {
	json         bool
	repartition  bool
	keySeparator []byte // Nil if lines hold no key.

	// These apply to every record.
	key       []byte
	headers   []kgo.RecordHeader
	partition int32

	topic      string
	partitions int
}

// skips reports whether line is blank in a format where that is no record.
func (f lineFormat) skips(line []byte) bool {
	if f.json {
		return len(bytes.TrimSpace(line)) == 0
	}
	return f.keySeparator != nil && len(line) == 0
}

func (f lineFormat) parse(line []byte) (*kgo.Record, error) {
	if f.json {
		return f.parseJSON(line)
	}
	record := &kgo.Record{Key: f.key, Value: line, Headers: f.headers, Partition: f.partition}
	if f.keySeparator != nil {
		var found bool
		if record.Key, record.Value, found = bytes.Cut(line, f.keySeparator); !found {
			return nil, fmt.Errorf("no key separator %q in %.60q", f.keySeparator, line)
		}
	}
	return record, nil
}

func (f lineFormat) parseJSON(line []byte) (*kgo.Record, error) {
	record, err := parseRecordJSON(line)
	if err != nil {
		return nil, err
	}
	record.Headers = append(record.Headers, f.headers...)
	if f.repartition || f.partition != partitioner.Any {
		record.Partition = f.partition
	}
	if record.Partition != partitioner.Any {
		if err := admin.CheckPartition(admin.TopicPartition{Topic: f.topic, Partition: record.Partition}, f.partitions); err != nil {
			return nil, fmt.Errorf("%w; add partitions, or place records by key with --repartition", err)
		}
	}
	return record, nil
}
