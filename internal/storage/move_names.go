package storage

import (
	"fmt"
	"path/filepath"

	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	// futureSuffix marks the staging directory of a move.
	futureSuffix = ".future"
	// leavingSuffix marks the note of a move, which makes the partition's directory beside it stale.
	leavingSuffix = ".leaving"
	// movedSuffix marks a note that has no stale directory any more, and waits for an offline destination.
	movedSuffix = ".moved"
	// staleSuffix marks a note that the directory named as its source may have an outdated copy. No move makes it.
	staleSuffix = ".stale"
)

// moveName tells one move from all others, in the names of its staging directory and its note.
type moveName struct {
	key      markKey
	from, to metadata.ID
	token    uint64
}

func (n moveName) staging() string { return n.note(futureSuffix) }

func (n moveName) note(suffix string) string {
	return fmt.Sprintf("%x.%d.%x.%x.%016x%s", n.key.topic[:], n.key.partition, n.from[:], n.to[:], n.token, suffix)
}

// parseMoveName is strict, so that what an operator named is never removed.
func parseMoveName(name string) (n moveName, suffix string, ok bool) {
	if suffix = filepath.Ext(name); suffix != futureSuffix && suffix != leavingSuffix && suffix != movedSuffix && suffix != staleSuffix {
		return n, "", false
	}
	var topic, from, to []byte
	_, err := fmt.Sscanf(name, "%x.%d.%x.%x.%x", &topic, &n.key.partition, &from, &to, &n.token)
	copy(n.key.topic[:], topic)
	copy(n.from[:], from)
	copy(n.to[:], to)
	return n, suffix, err == nil && n.note(suffix) == name
}
