package tier

import (
	"cmp"
	"fmt"

	"github.com/klamm-io/klamm/internal/metadata"
)

// The endings of a segment's two objects.
const (
	LogSuffix      = ".log"
	ManifestSuffix = ".manifest"
)

// ObjectName returns the name of a segment's objects, without the suffix. Ids
// are in hexadecimal, since a file system may take "a" and "A" for the same.
func ObjectName(tierID metadata.ID, key metadata.PartitionKey, s *metadata.TieredSegment) string {
	tierID = cmp.Or(s.FormerTier, tierID)
	return fmt.Sprintf("%x/%x/%d/%020d-%d-%d-%x", tierID[:], key.Topic[:], key.Index, s.Base, s.LeaderEpoch, s.Version, s.ID[:])
}
