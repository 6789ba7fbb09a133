package quorum

const (
	// reserveBytes is set aside past the end of the log, so that a node whose
	// disk is full can still restart, shorten retention and delete topics.
	reserveBytes = 2 << 20
	// A process leaves one part in sparedShare of the reserve that it found. A
	// start writes to the log, so without it a busy admin client on a full disk
	// would leave a node that cannot come back, even to serve reads.
	sparedShare = 4
	// slackBytes covers the framing of an entry and the hard state that commits it.
	slackBytes = 256
)

// findReserve takes the whole reserve or, on a full disk, about what is left of it.
func (w *wal) findReserve() {
	for room := int64(reserveBytes); room >= slackBytes; room /= 2 {
		if w.file.Reserve(w.size+room) == nil {
			w.reserved, w.spared = w.size+room, room/sparedShare
			return
		}
	}
}

// makeRoom fails if an entry of n bytes might find the disk full.
func (w *wal) makeRoom(n int) error {
	need := w.size + int64(n) + slackBytes
	if need+reserveBytes/2 <= w.reserved {
		return nil
	}
	if w.file.Reserve(need+reserveBytes) == nil {
		w.reserved, w.spared = need+reserveBytes, reserveBytes/sparedShare
		return nil
	}
	return w.file.Reserve(need + w.spared)
}
