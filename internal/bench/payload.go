package bench

import (
	"encoding/binary"
	"math/rand/v2"
	"time"
)

// MinRecordBytes is what a value needs for the run's id and the time it was due.
const MinRecordBytes = 16

const (
	vocabularyWords = 4096
	// textBytes is several batches long, so that a batch seldom repeats itself.
	textBytes = 4 << 20
)

// payloads makes and recognizes the values of one run. They are filled with
// random words: zeros would flatter compression, and noise would defeat it.
type payloads struct {
	runID uint64
	text  []byte
}

func newPayloads(recordBytes int) *payloads {
	words := make([][]byte, vocabularyWords)
	for i := range words {
		for range 3 + rand.IntN(8) {
			words[i] = append(words[i], 'a'+rand.N[byte](26))
		}
		words[i] = append(words[i], ' ')
	}
	var text []byte
	for len(text) < textBytes+recordBytes {
		text = append(text, words[rand.IntN(len(words))]...)
	}
	return &payloads{runID: rand.Uint64(), text: text}
}

func (p *payloads) fill(value []byte, due time.Duration) {
	binary.BigEndian.PutUint64(value, p.runID)
	binary.BigEndian.PutUint64(value[8:], uint64(due))
	copy(value[MinRecordBytes:], p.text[rand.IntN(textBytes):])
}

// due returns what fill stored, unless value is not from this run.
func (p *payloads) due(value []byte) (due time.Duration, ours bool) {
	if len(value) < MinRecordBytes || binary.BigEndian.Uint64(value) != p.runID {
		return 0, false
	}
	return time.Duration(binary.BigEndian.Uint64(value[8:])), true
}
