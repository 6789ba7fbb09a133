package compact

// maxSteps bounds what a log remembers of its tombstones. Past it, the last ones wait for each other.
const maxSteps = 32

// Tombstone says that those below an offset have all reached their delete horizon by a time.
type Tombstone struct{ End, HorizonMs int64 }

// Tombstones sums up those that a cleaning kept, and the markers that go like them, rising in both offset and time.
type Tombstones []Tombstone

func (ts *Tombstones) note(t Tombstone) {
	last := len(*ts) - 1
	if last < 0 || t.HorizonMs > (*ts)[last].HorizonMs && len(*ts) < maxSteps {
		*ts = append(*ts, t)
		return
	}
	(*ts)[last] = Tombstone{max((*ts)[last].End, t.End), max((*ts)[last].HorizonMs, t.HorizonMs)}
}

// Below returns what is left of them in a log that is cut at an offset.
func (ts Tombstones) Below(end int64) (left Tombstones) {
	for _, t := range ts {
		if left = append(left, Tombstone{min(t.End, end), t.HorizonMs}); t.End >= end {
			break
		}
	}
	return left
}
