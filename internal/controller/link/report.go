package link

import (
	"context"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/wire"
)

// Report tells the controller about this broker's replicas, and returns a
// version of the metadata that takes account of it.
func (l *Link) Report(ctx context.Context, r controller.Report) (version uint64, err error) {
	return route[uint64]{
		lane:  l.control,
		local: func(ctx context.Context) (uint64, error) { return l.cfg.Local.Report(ctx, r) },
		remote: func(ctx context.Context, client *wire.Client) (uint64, error) {
			resp, err := do[*PrivateResponse](ctx, client, &ReportRequest{Report: r})
			if err != nil {
				return 0, err
			}
			return uint64(number(&resp.tags, versionTag)), decodeError(&resp.tags, resp.code)
		},
	}.call(ctx, l)
}

// ServeReport answers Report, and returns the error that it put in resp.
func ServeReport(ctx context.Context, c *controller.Controller, req *ReportRequest, resp *PrivateResponse) error {
	version, err := c.Report(ctx, req.Report)
	resp.code = encodeError(&resp.tags, err)
	setNumber(&resp.tags, versionTag, int64(version))
	return err
}

// ReportRequest carries a Report.
type ReportRequest struct {
	private
	Report controller.Report
}

// Key implements kmsg.Request.
func (*ReportRequest) Key() int16 { return ReportKey.Int16() }

// ResponseKind implements kmsg.Request.
func (r *ReportRequest) ResponseKind() kmsg.Response { return &PrivateResponse{request: r} }

// AppendTo implements kmsg.Request.
func (r *ReportRequest) AppendTo(dst []byte) []byte {
	const noTags = 0
	report := &r.Report
	dst = kbin.AppendInt64(kbin.AppendInt32(dst, report.Broker), report.Epoch)
	dst = kbin.AppendInt64(dst, int64(report.CleanedThrough))
	dst = kbin.AppendCompactArrayLen(dst, len(report.Positions))
	for key, at := range report.Positions {
		dst = kbin.AppendInt32(kbin.AppendInt32(appendKey(dst, key), at.LeaderEpoch), at.LastEpoch)
		dst = append(kbin.AppendBool(kbin.AppendInt64(dst, at.End), at.Damaged), noTags)
	}
	dst = kbin.AppendCompactArrayLen(dst, len(report.Damaged))
	for _, key := range report.Damaged {
		dst = append(appendKey(dst, key), noTags)
	}
	tags := encodeDirNews(report.Dirs)
	setSizes(&tags, report.Sizes)
	return tags.AppendEach(kbin.AppendUvarint(dst, uint32(tags.Len())))
}

// ReadFrom implements kmsg.Request.
func (r *ReportRequest) ReadFrom(src []byte) error {
	in := kbin.Reader{Src: src}
	r.Report = controller.Report{
		Broker: in.Int32(), Epoch: in.Int64(), CleanedThrough: uint64(in.Int64()), Positions: map[metadata.PartitionKey]controller.Position{},
	}
	for n := in.CompactArrayLen(); n > 0 && in.Ok(); n-- {
		key := readKey(&in)
		r.Report.Positions[key] = controller.Position{LeaderEpoch: in.Int32(), LastEpoch: in.Int32(), End: in.Int64(), Damaged: in.Bool()}
		kmsg.SkipTags(&in)
	}
	for n := in.CompactArrayLen(); n > 0 && in.Ok(); n-- {
		r.Report.Damaged = append(r.Report.Damaged, readKey(&in))
		kmsg.SkipTags(&in)
	}
	tags := kmsg.ReadTags(&in)
	r.Report.Dirs = decodeDirNews(&tags)
	r.Report.Sizes = sizesIn(&tags)
	return in.Complete()
}

func appendKey(dst []byte, key metadata.PartitionKey) []byte {
	return kbin.AppendInt32(kbin.AppendUuid(dst, key.Topic), key.Index)
}

func readKey(in *kbin.Reader) metadata.PartitionKey {
	return metadata.PartitionKey{Topic: in.Uuid(), Index: in.Int32()}
}
