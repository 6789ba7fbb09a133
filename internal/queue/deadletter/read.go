package deadletter

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/queue/source"
	"github.com/klamm-io/klamm/internal/record"
)

// maxRun bounds the records that are read at once, whose size is not known beforehand.
const maxRun = 32

// nextDrafts returns drafts for the first few letters, and at least one.
func nextDrafts(from *source.Log, letters []Letter, copying bool) ([]draft, error) {
	drafts := []draft{{Letter: letters[0]}}
	for i := 1; i < min(len(letters), maxRun) && letters[i].Offset == letters[i-1].Offset+1; i++ {
		drafts = append(drafts, draft{Letter: letters[i]})
	}
	if !copying {
		return drafts, nil
	}
	records, err := readRemaining(from, source.Run{First: drafts[0].Offset, Last: drafts[len(drafts)-1].Offset})
	switch unopenable := errors.Is(err, kerr.MessageTooLarge); {
	case unopenable && len(drafts) > 1:
		return nextDrafts(from, letters[:1], copying)
	case unopenable:
		// The limit on decompression has been lowered since the batch was written.
		drafts[0].omitted = tooLarge
		return drafts, nil
	case err != nil:
		return nil, err
	}
	for i := range drafts {
		if len(records) > 0 && records[0].Offset == drafts[i].Offset {
			drafts[i].copied, records = records[0], records[1:]
		} else {
			drafts[i].omitted = gone
		}
	}
	return drafts, nil
}

// readRemaining returns what retention and compaction have left of a run.
func readRemaining(from *source.Log, run source.Run) ([]record.Record, error) {
	bounds, err := from.Bounds()
	if run.First = max(run.First, bounds.Start); err != nil || run.First > run.Last {
		return nil, err
	}
	return from.Records(run)
}
