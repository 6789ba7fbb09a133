package link

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/wire"
)

var errReserving = errors.New("producer ids are being reserved")

type idRange struct{ next, end int64 }

// NextProducerID returns an id that no node has handed out: a block is
// committed before it is used, and a restart abandons the rest of it.
func (l *Link) NextProducerID(ctx context.Context) (id int64, err error) {
	var block idRange
	select {
	case block = <-l.producerIDs:
		defer func() { l.producerIDs <- block }()
	case <-ctx.Done():
		return -1, unanswered(ctx.Err(), errReserving)
	}
	if block.next == block.end {
		reserved, err := l.reserveProducerIDs(ctx)
		if err != nil {
			return -1, err
		}
		block = reserved
	}
	block.next++
	return block.next - 1, nil
}

func (l *Link) reserveProducerIDs(ctx context.Context) (idRange, error) {
	return route[idRange]{
		lane: l.control,
		local: func(ctx context.Context) (idRange, error) {
			first, err := controller.Run(ctx, l.cfg.Local, controller.ReserveProducerIDs{})
			return idRange{first, first + controller.ProducerIDBlock}, err
		},
		remote: func(ctx context.Context, client *wire.Client) (idRange, error) {
			req := &kmsg.AllocateProducerIDsRequest{BrokerID: l.cfg.Settings().NodeID, BrokerEpoch: l.epoch.Load()}
			resp, err := do[*kmsg.AllocateProducerIDsResponse](ctx, client, req)
			switch {
			case err != nil:
				return idRange{}, err
			case resp.ErrorCode != 0:
				return idRange{}, decodeError(&resp.UnknownTags, resp.ErrorCode)
			case resp.ProducerIDStart < 0 || resp.ProducerIDLen <= 0:
				return idRange{}, fmt.Errorf("the controller reserved %d producer ids from %d", resp.ProducerIDLen, resp.ProducerIDStart)
			}
			return idRange{resp.ProducerIDStart, resp.ProducerIDStart + int64(resp.ProducerIDLen)}, nil
		},
	}.call(ctx, l)
}

// ServeProducerIDs reserves a block for NextProducerID, and returns the error that it put in resp.
// Any caller may have one, since a block that a superseded broker takes is only wasted.
func ServeProducerIDs(ctx context.Context, c *controller.Controller, _ *kmsg.AllocateProducerIDsRequest, resp *kmsg.AllocateProducerIDsResponse) error {
	first, err := controller.Run(ctx, c, controller.ReserveProducerIDs{})
	if resp.ErrorCode = encodeError(&resp.UnknownTags, err); err == nil {
		resp.ProducerIDStart, resp.ProducerIDLen = first, controller.ProducerIDBlock
	}
	return err
}
