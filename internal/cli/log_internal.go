package cli

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/coordinator/share"
	"github.com/klamm-io/klamm/internal/record"
)

// segmentTopic returns the internal topic in whose partition a segment lies, or "".
func segmentTopic(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	for _, topic := range []string{admin.OffsetsTopic, admin.TxnTopic, share.Topic} {
		rest, ok := strings.CutPrefix(filepath.Base(filepath.Dir(path)), topic+"-")
		partition, _, _ := strings.Cut(rest, ".") // A directory that is to be deleted has a suffix.
		if _, err := strconv.ParseUint(partition, 10, 31); ok && err == nil {
			return topic
		}
	}
	return ""
}

// decodeInternalRecord returns the meaning of a coordinator's record, for text
// and JSON alike, or nil if it has none that we know.
func decodeInternalRecord(topic string, r record.Record) fmt.Stringer {
	switch topic {
	case admin.OffsetsTopic:
		if parsed := parseGroupRecord(r); parsed != nil {
			return parsed
		}
		if parsed := parseStreamsRecord(r); parsed != nil {
			return parsed
		}
	case share.Topic:
		if parsed := parseShareRecord(r); parsed != nil {
			return parsed
		}
	case admin.TxnTopic:
		if parsed := parseTxnRecord(r); parsed != nil {
			return parsed
		}
	}
	return nil
}
