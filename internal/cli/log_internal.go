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
		if parsed := parseConsumerRecord(r); parsed != nil {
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

// recordHead is what the records of consumer groups and streams groups both begin with.
type recordHead struct {
	Type    string `json:"type"`
	Group   string `json:"group"`
	Member  string `json:"member,omitempty"`
	Deleted bool   `json:"deleted,omitempty"`
	Epoch   *int32 `json:"epoch,omitempty"`
}

// line goes on with those of the fields that are not empty.
func (h recordHead) line(fields []keyValue) string {
	text := fmt.Appendf(nil, "%s group=%q", h.Type, h.Group)
	if h.Member != "" {
		text = fmt.Appendf(text, " member=%q", h.Member)
	}
	if h.Epoch != nil {
		text = fmt.Appendf(text, " epoch=%d", *h.Epoch)
	}
	for _, field := range fields {
		if field.value != "" {
			text = fmt.Appendf(text, " %s=%q", field.key, field.value)
		}
	}
	if h.Deleted {
		text = append(text, " deleted"...)
	}
	return string(text)
}
