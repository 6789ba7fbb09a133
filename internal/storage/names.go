package storage

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/internal/metadata"
)

// Files of a data directory.
const (
	identityName = "klamm.properties"
	lockName     = ".lock"
	marksName    = "partitions.marks"
	// kafkaIdentityName shows that Apache Kafka wrote a directory.
	kafkaIdentityName = "meta.properties"
)

// Files of a partition's directory.
const (
	topicIDName    = "partition.metadata"
	checkpointName = "klamm.checkpoint"
	compactionName = "klamm.compaction"
	segmentSuffix  = ".log"
	indexSuffix    = ".idx"
	abortsSuffix   = ".aborts"
)

const (
	// deletedSuffix marks a file or directory that waits to be removed.
	deletedSuffix = ".deleted"
	// straySuffix marks a directory that was set aside and is never removed.
	straySuffix = ".stray"
	// cutSuffix marks bytes that recovery or CutDamage cut from a log.
	cutSuffix = ".cut"
	// stagedSuffix marks a file that a cleaning is writing, and swapSuffix a segment that it has completed.
	stagedSuffix = ".cleaned"
	swapSuffix   = ".swap"
)

// PartitionID names a partition of one incarnation of a topic.
type PartitionID struct {
	Topic     string
	TopicID   metadata.ID
	Partition int32
}

// String returns the name of the partition's directory.
func (id PartitionID) String() string { return id.Topic + "-" + strconv.Itoa(int(id.Partition)) }

// deletedName names the directory while it waits to be removed. The topic's name
// is left out, since it may leave no room for a suffix.
func (id PartitionID) deletedName(serial int64) string {
	if serial == 0 {
		return fmt.Sprintf("%x.%d%s", id.TopicID[:], id.Partition, deletedSuffix)
	}
	return fmt.Sprintf("%x.%d.%d%s", id.TopicID[:], id.Partition, serial, deletedSuffix)
}

// isDeletedName is strict, so that a directory which an operator named is never removed.
func isDeletedName(name string) bool {
	if !strings.HasSuffix(name, deletedSuffix) {
		return false
	}
	var id PartitionID
	var topic []byte
	var serial int64
	fields, _ := fmt.Sscanf(name, "%x.%d.%d", &topic, &id.Partition, &serial)
	copy(id.TopicID[:], topic)
	return fields >= 2 && id.deletedName(serial) == name
}

// parsePartitionDir is the inverse of PartitionID.String.
func parsePartitionDir(name string) (id PartitionID, ok bool) {
	dash := strings.LastIndexByte(name, '-')
	partition, err := strconv.ParseInt(name[dash+1:], 10, 32)
	if dash < 0 || err != nil {
		return PartitionID{}, false
	}
	id = PartitionID{Topic: name[:dash], Partition: int32(partition)}
	return id, metadata.CheckTopicName(id.Topic) == nil && id.String() == name
}

const offsetDigits = 20

func segmentName(base int64, suffix string) string {
	return fmt.Sprintf("%0*d%s", offsetDigits, base, suffix)
}

func parseSegmentName(name, suffix string) (base int64, ok bool) {
	digits, ok := strings.CutSuffix(name, suffix)
	if !ok || len(digits) != offsetDigits {
		return 0, false
	}
	n, err := strconv.ParseUint(digits, 10, 63)
	return int64(n), err == nil
}

// parseIndexName is parseSegmentName for either of a segment's indexes.
func parseIndexName(name string) (base int64, ok bool) {
	if base, ok = parseSegmentName(name, indexSuffix); ok {
		return base, true
	}
	return parseSegmentName(name, abortsSuffix)
}

// The topic id file has the format of Kafka's.
const topicIDPrefix = "version: 0\ntopic_id: "

func encodeTopicID(id metadata.ID) []byte { return []byte(topicIDPrefix + id.String()) }

func decodeTopicID(data []byte) (metadata.ID, bool) {
	text, ok := strings.CutPrefix(string(data), topicIDPrefix)
	id, err := metadata.ParseID(strings.TrimSpace(text))
	return id, ok && err == nil
}

// isNearly reports whether data is the file for id but for one byte. The file
// has no checksum, and no two random ids are as close as that.
func isNearly(data []byte, id metadata.ID) bool {
	want, differences := encodeTopicID(id), 0
	if len(data) != len(want) {
		return false
	}
	for i := range want {
		if data[i] != want[i] {
			differences++
		}
	}
	return differences == 1
}

// spread maps a name to a number in [0, 1), to keep logs from acting in step.
func spread(name string) float64 {
	return float64(crc32.Checksum([]byte(name), castagnoli)) / (1 << 32)
}
