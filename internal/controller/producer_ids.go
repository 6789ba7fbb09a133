package controller

import (
	"context"

	"github.com/klamm-io/klamm/internal/metadata"
)

// producerIDBlock is how many ids one metadata record reserves.
const producerIDBlock = 1000

// reserveProducerIDs takes the next block of ids. Its result is the first.
type reserveProducerIDs struct{}

func (reserveProducerIDs) Decide(s State) ([]*metadata.Record, int64) {
	first := s.Image.NextProducerID
	return []*metadata.Record{metadata.ProducerIDsRecord(first + producerIDBlock)}, first
}

// ProducerIDs hands out producer ids, none of them twice: a block is committed
// before it is used, and a restart abandons the rest of it.
type ProducerIDs struct {
	controller *Controller
	// block holds the unused ids while nobody is taking one.
	block chan idRange
}

type idRange struct{ next, end int64 }

// NewProducerIDs returns a source of ids that has reserved none yet.
func NewProducerIDs(c *Controller) *ProducerIDs {
	p := &ProducerIDs{controller: c, block: make(chan idRange, 1)}
	p.block <- idRange{}
	return p
}

// Next returns an unused id.
func (p *ProducerIDs) Next(ctx context.Context) (int64, error) {
	var block idRange
	select {
	case block = <-p.block:
		defer func() { p.block <- block }()
	case <-ctx.Done():
		return -1, commitError(ctx.Err())
	}
	if block.next == block.end {
		first, err := Run(ctx, p.controller, reserveProducerIDs{})
		if err != nil {
			return -1, err
		}
		block = idRange{next: first, end: first + producerIDBlock}
	}
	block.next++
	return block.next - 1, nil
}
