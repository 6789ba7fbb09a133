package rest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/convert"
	"github.com/klamm-io/klamm/connect/internal/runner"
)

type offsetsJSON struct {
	Offsets []offsetJSON `json:"offsets"`
}

type offsetJSON struct {
	Partition json.RawMessage `json:"partition"`
	Offset    json.RawMessage `json:"offset"`
}

func (s *Server) offsets(ctx context.Context, c *call) (reply, error) {
	offsets, err := c.herder.Offsets(ctx, c.name)
	all := offsetsJSON{Offsets: make([]offsetJSON, len(offsets))}
	for i, o := range offsets {
		all.Offsets[i] = offsetJSON{convert.MarshalFields(o.Partition), convert.MarshalFields(o.Offset)}
	}
	return replyOK(all, err)
}

func (s *Server) alterOffsets(ctx context.Context, c *call) (reply, error) {
	request, err := decode[offsetsJSON](c.body, `{"offsets": [{"partition": {...}, "offset": {...}}]}`)
	if err != nil {
		return badRequest(err)
	} else if len(request.Offsets) == 0 {
		return badRequest(errors.New("offsets: give at least one partition with its offset"))
	}
	offsets := make([]runner.Offset, len(request.Offsets))
	for i, o := range request.Offsets {
		if offsets[i].Partition, err = parseFields(o.Partition); err != nil {
			return badRequest(fmt.Errorf("offsets[%d].partition: %w", i, err))
		}
		if offsets[i].Offset, err = parseFields(o.Offset); err != nil {
			return badRequest(fmt.Errorf("offsets[%d].offset: %w", i, err))
		}
	}
	return replyOK(offsetsChanged("altered"), c.herder.AlterOffsets(ctx, c.name, offsets))
}

// parseFields wants a null spelled out, or a slip in the word "offset" would reset the partition.
func parseFields(text json.RawMessage) (connect.Fields, error) {
	switch string(text) {
	case "":
		return nil, errors.New("it is missing")
	case "null":
		return nil, nil
	}
	return convert.UnmarshalFields(text)
}

func (s *Server) resetOffsets(ctx context.Context, c *call) (reply, error) {
	return replyOK(offsetsChanged("reset"), c.herder.ResetOffsets(ctx, c.name))
}

func offsetsChanged(how string) map[string]string {
	return map[string]string{"message": "The offsets for this connector have been " + how + " successfully"}
}
