package controller

import "github.com/klamm-io/klamm/internal/metadata"

// ProducerIDBlock is how many ids one metadata record reserves.
const ProducerIDBlock = 1000

// ReserveProducerIDs takes the next block of ids. No id is given out twice: a
// block is committed before it is used, and a restart abandons the rest of it.
type ReserveProducerIDs struct{}

// Decide implements Decision. The result is the block's first id.
func (ReserveProducerIDs) Decide(s State) ([]*metadata.Record, int64) {
	first := s.Image.NextProducerID
	return []*metadata.Record{metadata.ProducerIDsRecord(first + ProducerIDBlock)}, first
}
