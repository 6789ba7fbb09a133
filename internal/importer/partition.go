package importer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/klamm-io/klamm/internal/importer/kafkalog"
	"github.com/klamm-io/klamm/internal/importer/kraft"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/storage"
)

const (
	// producerIDMargin allows for blocks that other brokers took after this node last heard from the controller.
	producerIDMargin = 1_000_000
	// maxProducerID is beyond any that a controller gives out. A client may make up a higher one.
	maxProducerID = 1 << 62
	// stepBytes is how much is read between two reports of progress, and copied in one write.
	stepBytes = 1 << 20
)

// partition is one log to copy.
type partition struct {
	id  storage.PartitionID
	log *kafkalog.Log
	// epoch is the last leader epoch, and epochs says where each began.
	epoch  int32
	epochs []kafkalog.EpochStart
	start  int64
	// compacted is set if the topic is so now, and cleaned is how far Kafka last cleaned the log.
	compacted bool
	cleaned   int64

	// The rest is what check finds.
	end, bytes, lastProducerID int64
	notes                      []string
}

// addPartition finds a partition's log. Its errors do not name the partition, so that equal ones can be joined.
func (p *Plan) addPartition(s *source, topic *metadata.Topic, index int32, old *kraft.Partition, tiered bool) error {
	id := storage.PartitionID{Topic: topic.Name, TopicID: topic.ID, Partition: index}
	name := id.String()
	dirs := s.unclaimed[name]
	delete(s.unclaimed, name)
	switch {
	case !slices.Contains(old.Replicas, p.NodeID):
		return fmt.Errorf("node %d holds no replica", p.NodeID)
	case len(old.Replicas) > 1 && !slices.Contains(old.ISR, p.NodeID) && !slices.Contains(old.Eligible, p.NodeID):
		return fmt.Errorf("node %d was not in sync, so it may lack records", p.NodeID)
	case len(dirs) == 0:
		return errors.New("not in any of the directories; name all of the node's log.dirs")
	case len(dirs) > 1:
		return fmt.Errorf("in both %s and %s", dirs[0].Path, dirs[1].Path)
	}
	dir := dirs[0]
	log, err := kafkalog.Open(dir.Dir, name)
	if err != nil {
		return err
	}
	log.Clean, log.Synced = dir.clean, dir.synced[name]
	fields, err := dir.Properties(name + "/partition.metadata")
	switch stored := fields["topic_id"]; {
	case err != nil:
		return err
	case stored != topic.ID.String() && (stored != "" || log.SizeFrom(0) > 0): // Kafka may put off writing the id until the first record.
		return fmt.Errorf("partition.metadata gives the topic id %q, and the metadata %s", stored, topic.ID)
	case tiered && dir.starts[name] < log.Base():
		return fmt.Errorf("offsets %d to %d may be only in Kafka's remote tier", dir.starts[name], log.Base()-1)
	}
	part := &partition{
		id: id, log: log, epoch: topic.Partitions[index].LeaderEpoch, start: max(dir.starts[name], log.Base()),
		compacted: p.settings.Topic(topic.Configs).Compact, cleaned: dir.cleaned[name],
	}
	if part.epochs, err = dir.Epochs(name); err == nil {
		p.partitions = append(p.partitions, part)
	}
	return err
}

// checkLogs reads every batch, and keeps later producer ids clear of all that it sees.
func (p *Plan) checkLogs(ctx context.Context) error {
	var total int64
	for _, part := range p.partitions {
		total += part.log.SizeFrom(part.start)
	}
	faults := make([]error, len(p.partitions))
	if err := p.eachPartition(ctx, total, func(i int, advance func(int64) error) error {
		faults[i] = p.partitions[i].check(advance)
		return nil
	}); err != nil {
		return err
	}
	next := min(p.Image.NextProducerID, maxProducerID)
	for i, part := range p.partitions {
		if faults[i] != nil {
			p.refusef(Refusal{Topic: part.id.Topic}, "partition %s: %v", part.id, faults[i])
		}
		p.Bytes, p.Notes, next = p.Bytes+part.bytes, append(p.Notes, part.notes...), max(next, part.lastProducerID+1)
	}
	return p.apply(metadata.ProducerIDsRecord(next + producerIDMargin))
}

func (part *partition) check(advance func(int64) error) error {
	checkState := stateChecker(part.id.Topic)
	var epoch int32
	var reported int64
	next := part.start
	found, err := part.log.Scan(part.start, func(b record.Batch, _ kafkalog.Position) error {
		// The checksum omits the epoch. A batch that Kafka converted from an older format has none.
		if e := b.LeaderEpoch(); e > part.epoch || e < epoch && e != storage.NoEpoch {
			return fmt.Errorf("a batch has leader epoch %d, after epoch %d, and the metadata has reached %d: the log is damaged, or the metadata older than it", e, epoch, part.epoch)
		}
		part.noteGap(next, b.BaseOffset())
		epoch, next = max(epoch, b.LeaderEpoch()), b.NextOffset()
		if id := b.ProducerID(); id < maxProducerID {
			part.lastProducerID = max(part.lastProducerID, id)
		}
		if part.bytes += int64(len(b)); part.bytes-reported >= stepBytes {
			if err := advance(part.bytes - reported); err != nil {
				return err
			}
			reported = part.bytes
		}
		return checkState(b)
	})
	switch part.end = max(found.End, part.start); {
	case err != nil:
		return err
	case part.end < part.log.Synced:
		return fmt.Errorf("the log ends at offset %d, and Kafka had synced it up to %d: a segment is missing or cut short", part.end, part.log.Synced)
	case (part.end-part.start)/maxPlaceholderOffsets > maxPlaceholders:
		return fmt.Errorf("the log is damaged: it cannot reach from offset %d to %d", part.start, part.end)
	case found.Torn != nil:
		part.notes = append(part.notes, fmt.Sprintf("%s: a torn write is left off, so %s ends at offset %d", found.Torn, part.id, part.end))
	}
	part.noteGap(next, part.end)
	return advance(part.log.SizeFrom(part.start) - reported)
}

// noteGap tells of the first offsets that are missing with no compaction to explain it. Kafka would serve the log without them.
func (part *partition) noteGap(from, to int64) {
	if from < to && !part.compacted && to > part.cleaned && len(part.notes) == 0 {
		part.notes = append(part.notes, fmt.Sprintf("%s lacks offsets %d to %d, and perhaps later ones: unless it was once compacted, a segment is lost", part.id, from, to-1))
	}
}
