package sim_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/sim"
)

const (
	// tableTopic is compacted.
	tableTopic      = "table"
	tablePartitions = 2
	// liveKeys is how many keys of a partition are being written at a time.
	liveKeys = 4
)

func (c *cluster) tableConfigs() map[string]*string {
	return map[string]*string{
		"cleanup.policy": new(pick(c.rng, "compact", "compact", "compact,delete")),
		segmentKey:       new(strconv.Itoa(smallestSegment << c.rng.IntN(2))),
	}
}

// entryRecord has the serial in a header, since a tombstone has no value to carry it.
func entryRecord(e sim.Entry) *kgo.Record {
	r := &kgo.Record{Topic: tableTopic, Key: []byte(e.Key), Headers: []kgo.RecordHeader{{Key: strconv.Itoa(e.Serial)}}}
	if !e.Tombstone {
		// Some are empty, which is not a tombstone.
		r.Value = []byte(strings.Repeat(strconv.Itoa(e.Serial), e.Serial%8*12))
	}
	return r
}

// decodeEntry returns an entry that nobody sent unless the record is whole.
func decodeEntry(r *kgo.Record) sim.PlacedEntry {
	e := sim.Entry{Key: string(r.Key), Tombstone: r.Value == nil}
	if len(r.Headers) == 1 {
		e.Serial, _ = strconv.Atoi(r.Headers[0].Key) // No entry has the serial 0.
	}
	if e.Serial < 0 || string(entryRecord(e).Value) != string(r.Value) {
		e.Serial = 0
	}
	return sim.PlacedEntry{Offset: r.Offset, Entry: e}
}

// writeTable writes and deletes keys. Most are left alone after a while, so that
// no later write covers up a value that is lost or a key that comes back.
func (p *producer) writeTable() {
	defer p.finish()
	const maxBuffered = 20
	var generations [tablePartitions][liveKeys]int
	for more := true; more; more = p.pause(time.Duration(p.rng.IntN(40)) * time.Millisecond) {
		for n := p.rng.IntN(5); n >= 0 && p.client.BufferedProduceRecords() < maxBuffered; n-- {
			index, slot := p.rng.Int32N(tablePartitions), p.rng.IntN(liveKeys)
			p.serial++
			e := sim.Entry{Serial: p.serial, Key: fmt.Sprintf("k%d.%d", slot, generations[index][slot]), Tombstone: p.rng.IntN(4) == 0}
			if e.Tombstone && p.rng.IntN(4) > 0 || p.rng.IntN(30) == 0 {
				generations[index][slot]++
			}
			p.put(sim.Partition{Topic: tableTopic, Index: index}, e)
		}
	}
}

func (p *producer) put(to sim.Partition, e sim.Entry) {
	p.history.Add(sim.Put{Partition: to, Entry: e})
	record := entryRecord(e)
	record.Partition = to.Index
	p.client.Produce(context.Background(), record, func(r *kgo.Record, err error) {
		if err != nil {
			p.stuck("producing %+v to %s: %v", e, to, err)
			return
		}
		p.history.Add(sim.Stored{Partition: to, Record: sim.PlacedEntry{Offset: r.Offset, Entry: e}})
	})
}

// countCompaction tallies what the final scans show the cleaner to have done.
func (c *cluster) countCompaction() {
	latest, scans := map[sim.Partition]map[string]sim.Entry{}, map[sim.Partition]sim.Scanned{}
	for _, e := range c.history.Events() {
		switch e := e.(type) {
		case sim.Stored:
			if latest[e.Partition] == nil {
				latest[e.Partition] = map[string]sim.Entry{}
			}
			latest[e.Partition][e.Record.Key] = e.Record.Entry
			c.tally.add("compaction: acknowledged entries", 1)
		case sim.Scanned:
			scans[e.Partition] = e
			c.tally.add("compaction: scans of a replica", 1)
		}
	}
	for p, scan := range scans {
		for _, r := range scan.Records {
			delete(latest[p], r.Key)
		}
		c.tally.add(removedEntries, int(scan.End)-len(scan.Records))
		c.tally.add(removedTombstones, len(latest[p]))
	}
}
