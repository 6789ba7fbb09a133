package tier

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/klamm-io/klamm/internal/metadata"
)

// The endings of a segment's two objects.
const (
	LogSuffix      = ".log"
	ManifestSuffix = ".manifest"
)

// Folder returns what the names of all objects of a tier id start with. Ids are
// in hexadecimal, since a file system may take "a" and "A" for the same.
func Folder(tierID metadata.ID) string { return hex.EncodeToString(tierID[:]) + "/" }

func topicFolder(tierID, topic metadata.ID) string { return Folder(tierID) + Folder(topic) }

// ObjectName returns the name of a segment's objects, without the suffix.
func ObjectName(tierID metadata.ID, key metadata.PartitionKey, s *metadata.TieredSegment) string {
	folder := topicFolder(cmp.Or(s.FormerTier, tierID), key.Topic)
	return fmt.Sprintf("%s%d/%020d-%d-%d-%x", folder, key.Index, s.Base, s.LeaderEpoch, s.Version, s.ID[:])
}

// parseObjectName returns what a name says, if it is exactly one that this release gives to an object of a tier id.
func parseObjectName(tierID metadata.ID, name string) (key metadata.PartitionKey, s metadata.TieredSegment, ok bool) {
	stem, ok := strings.CutSuffix(name, LogSuffix)
	if !ok {
		stem, ok = strings.CutSuffix(name, ManifestSuffix)
	}
	var topic, id []byte
	_, err := fmt.Sscanf(strings.TrimPrefix(stem, Folder(tierID)), "%x/%d/%d-%d-%d-%x", &topic, &key.Index, &s.Base, &s.LeaderEpoch, &s.Version, &id)
	copy(key.Topic[:], topic)
	copy(s.ID[:], id)
	return key, s, ok && err == nil && ObjectName(tierID, key, &s) == stem
}
