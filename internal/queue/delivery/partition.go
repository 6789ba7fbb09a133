package delivery

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Partition is one share group on one leadership of a partition.
type Partition struct{}

// Receipt is the outcome of an acknowledgement.
type Receipt struct{}

func Open(Config) *Partition                           { return &Partition{} }
func (p *Partition) Err() error                        { return nil }
func (p *Partition) Close()                            {}
func (p *Partition) Acknowledge(Holder, []Ack) Receipt { return Receipt{} }
func (Receipt) Wait(context.Context) error             { return kerr.InvalidRecordState }
func (p *Partition) Arrive() Ticket                    { return 0 }
func (p *Partition) Acquire(context.Context, Holder, Want) (Delivery, error) {
	return Delivery{}, nil
}
func (p *Partition) Await(chan<- struct{}) (cancel func()) { return func() {} }
func (p *Partition) Release(Holder)                        {}
func (p *Partition) Stats() Stats                          { return Stats{} }
