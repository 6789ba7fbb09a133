package topics

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/console/web"
)

// selection is which records a request asks for.
type selection struct {
	// partition is empty for all.
	topic, partition, text string
	committed              bool
}

func selectionOf(r *web.Request) selection {
	return selection{topic: r.PathValue("topic"), partition: r.FormValue("partition"), text: r.FormValue("q"), committed: r.FormValue("uncommitted") == ""}
}

// open also returns the whole topic.
func (s selection) open(ctx context.Context, client *kgo.Client) (*reader, kmsg.MetadataResponseTopic, error) {
	topic, err := lookUp(ctx, client, s.topic)
	if err != nil {
		return nil, topic, err
	}
	chosen := topic
	chosen.Partitions = topic.Partitions[:min(len(topic.Partitions), maxLanes)]
	if s.partition != "" {
		i, err := parsePartition(topic, s.partition)
		if err != nil {
			return nil, topic, err
		}
		chosen.Partitions = topic.Partitions[i : i+1]
	}
	return openReader(ctx, client, chosen, s.committed), topic, nil
}

func (s selection) show(records []*kgo.Record) []shownRecord {
	rows := make([]shownRecord, len(records))
	for i, r := range records {
		rows[i] = rowLayout.show(r, web.Path("topics", s.topic, "records", strconv.Itoa(int(r.Partition)), strconv.FormatInt(r.Offset, 10)))
	}
	return rows
}

// denial is the error of a user who may not read the topic, or nil.
func (rd *reader) denial() error {
	for _, l := range rd.lanes {
		if web.Denied(l.err) {
			return web.Needs(l.err, "READ on the topic %s", *rd.topic.Topic)
		}
	}
	return nil
}

// faults says which partitions cannot be read, in one sentence for each cause.
func (rd *reader) faults() (sentences []string) {
	byCause := map[string][]int32{}
	for _, l := range rd.lanes {
		if l.err != nil {
			cause := admin.BriefCause(l.err)
			byCause[cause] = append(byCause[cause], l.partition)
		}
	}
	const maxCauses = 5
	causes := slices.SortedFunc(maps.Keys(byCause), func(a, b string) int { return cmp.Compare(byCause[a][0], byCause[b][0]) })
	for _, cause := range causes[:min(len(causes), maxCauses)] {
		sentences = append(sentences, fmt.Sprintf("Cannot read %s: %s.", namePartitions(byCause[cause]), cause))
	}
	if len(causes) > maxCauses {
		sentences = append(sentences, "More partitions cannot be read, for other reasons.")
	}
	return sentences
}

// held says where open transactions keep records back, or is empty.
func (rd *reader) held() string {
	var partitions []int32
	var offsets int64
	for _, l := range rd.lanes {
		if l.held > 0 {
			partitions, offsets = append(partitions, l.partition), offsets+l.held
		}
	}
	if offsets == 0 {
		return ""
	}
	return fmt.Sprintf("An open transaction holds back the last %s of %s.", web.Counted(offsets, "offset"), namePartitions(partitions))
}

func namePartitions(partitions []int32) string {
	const maxNamed = 8
	var names []string
	for _, p := range partitions[:min(len(partitions), maxNamed)] {
		names = append(names, strconv.Itoa(int(p)))
	}
	switch text := strings.Join(names, ", "); {
	case len(partitions) == 1:
		return "partition " + text
	case len(partitions) > maxNamed:
		return fmt.Sprintf("partitions %s and %d more", text, len(partitions)-maxNamed)
	default:
		return "partitions " + text
	}
}
