package link

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/wire"
)

type alteredTier struct {
	results []error
	version uint64
}

// AlterTier changes chains. It returns one result for each change, in order, and
// a version of the metadata that takes account of them.
func (l *Link) AlterTier(ctx context.Context, alter controller.AlterTier) ([]error, uint64, error) {
	altered, err := route[alteredTier]{
		lane: l.control,
		local: func(ctx context.Context) (a alteredTier, err error) {
			a.results, a.version, err = l.cfg.Local.AlterTier(ctx, alter)
			return a, err
		},
		remote: func(ctx context.Context, client *wire.Client) (a alteredTier, err error) {
			resp, err := do[*PrivateResponse](ctx, client, &TierRequest{Alter: alter})
			if err != nil {
				return a, err
			}
			if a.results, err = resp.results(); err == nil && len(a.results) != len(alter.Changes) {
				err = fmt.Errorf("the controller answered %d of %d changes to the tier", len(a.results), len(alter.Changes))
			}
			a.version = uint64(number(&resp.tags, versionTag))
			return a, err
		},
	}.call(ctx, l)
	return altered.results, altered.version, err
}

// ServeAlterTier answers AlterTier, and returns the error that it put at the top of resp.
func ServeAlterTier(ctx context.Context, c *controller.Controller, req *TierRequest, resp *PrivateResponse) error {
	results, version, err := c.AlterTier(ctx, req.Alter)
	resp.code = encodeError(&resp.tags, err)
	resp.setResults(results)
	setNumber(&resp.tags, versionTag, int64(version))
	return err
}

// TierRequest carries an AlterTier.
type TierRequest struct {
	private
	Alter controller.AlterTier
}

// Key implements kmsg.Request.
func (*TierRequest) Key() int16 { return TierKey.Int16() }

// ResponseKind implements kmsg.Request.
func (r *TierRequest) ResponseKind() kmsg.Response { return &PrivateResponse{request: r} }

// AppendTo implements kmsg.Request. The segment to add travels as an array of none or one.
func (r *TierRequest) AppendTo(dst []byte) []byte {
	const noTags = 0
	dst = kbin.AppendInt64(kbin.AppendInt32(dst, r.Alter.Broker), r.Alter.BrokerEpoch)
	dst = kbin.AppendInt64(kbin.AppendUuid(dst, r.Alter.Found.Tier), int64(r.Alter.Found.Version))
	dst = kbin.AppendCompactArrayLen(dst, len(r.Alter.Changes))
	for _, c := range r.Alter.Changes {
		dst = kbin.AppendInt64(kbin.AppendInt32(appendKey(dst, c.Partition), c.LeaderEpoch), c.Start)
		if c.Add == nil {
			dst = kbin.AppendCompactArrayLen(dst, 0)
		} else {
			dst = appendSegment(kbin.AppendCompactArrayLen(dst, 1), c.Add)
		}
		dst = append(dst, noTags)
	}
	return append(dst, noTags)
}

// ReadFrom implements kmsg.Request.
func (r *TierRequest) ReadFrom(src []byte) error {
	in := kbin.Reader{Src: src}
	r.Alter = controller.AlterTier{Broker: in.Int32(), BrokerEpoch: in.Int64(), Found: controller.FoundObject{Tier: in.Uuid(), Version: uint64(in.Int64())}}
	for n := in.CompactArrayLen(); n > 0 && in.Ok(); n-- {
		c := controller.TierChange{Partition: readKey(&in), LeaderEpoch: in.Int32(), Start: in.Int64()}
		switch added := in.CompactArrayLen(); {
		case added > 1:
			return fmt.Errorf("a change to the tier adds %d segments, and the limit is 1", added)
		case added == 1:
			c.Add = readSegment(&in)
		}
		r.Alter.Changes = append(r.Alter.Changes, c)
		kmsg.SkipTags(&in)
	}
	kmsg.SkipTags(&in)
	return in.Complete()
}

func appendSegment(dst []byte, s *metadata.TieredSegment) []byte {
	const noTags = 0
	dst = kbin.AppendUuid(dst, s.ID)
	for _, n := range [...]int64{s.Base, s.Next, s.Size, s.ManifestSize, s.MaxTimestamp, s.WrittenMs, int64(s.Version)} {
		dst = kbin.AppendInt64(dst, n)
	}
	dst = kbin.AppendCompactArrayLen(kbin.AppendInt32(dst, s.LeaderEpoch), len(s.Epochs))
	for _, e := range s.Epochs {
		dst = append(kbin.AppendInt64(kbin.AppendInt32(dst, e.Epoch), e.Offset), noTags)
	}
	return append(dst, noTags)
}

func readSegment(in *kbin.Reader) *metadata.TieredSegment {
	s := &metadata.TieredSegment{
		ID: in.Uuid(), Base: in.Int64(), Next: in.Int64(), Size: in.Int64(), ManifestSize: in.Int64(),
		MaxTimestamp: in.Int64(), WrittenMs: in.Int64(), Version: uint64(in.Int64()), LeaderEpoch: in.Int32(),
	}
	for n := in.CompactArrayLen(); n > 0 && in.Ok(); n-- {
		s.Epochs = append(s.Epochs, metadata.EpochStart{Epoch: in.Int32(), Offset: in.Int64()})
		kmsg.SkipTags(in)
	}
	kmsg.SkipTags(in)
	return s
}
