package link

import (
	"context"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/wire"
)

// Parcel is a batch of dead letters for one partition.
type Parcel struct {
	To    metadata.PartitionKey
	Batch []byte
}

// SendLetters has another broker commit parcels, and returns an error or nil for each.
func SendLetters(ctx context.Context, client *wire.Client, parcels []Parcel) (errs []error, err error) {
	resp, err := do[*PrivateResponse](ctx, client, &LettersRequest{Parcels: parcels})
	if err != nil {
		return nil, err
	}
	return resp.results()
}

// AnswerLetters answers SendLetters.
func AnswerLetters(resp *PrivateResponse, errs []error) { resp.setResults(errs) }

// LettersRequest carries dead letters to the leader of their partitions. A Produce would need an ACL on the topic.
type LettersRequest struct {
	private
	Parcels []Parcel
}

// Key implements kmsg.Request.
func (*LettersRequest) Key() int16 { return LettersKey.Int16() }

// ResponseKind implements kmsg.Request.
func (r *LettersRequest) ResponseKind() kmsg.Response { return &PrivateResponse{request: r} }

// AppendTo implements kmsg.Request.
func (r *LettersRequest) AppendTo(dst []byte) []byte {
	const noTags = 0
	dst = kbin.AppendCompactArrayLen(dst, len(r.Parcels))
	for _, p := range r.Parcels {
		dst = append(kbin.AppendCompactBytes(appendKey(dst, p.To), p.Batch), noTags)
	}
	return append(dst, noTags)
}

// ReadFrom implements kmsg.Request. The batches point into src.
func (r *LettersRequest) ReadFrom(src []byte) error {
	in := kbin.Reader{Src: src}
	r.Parcels = nil
	for n := in.CompactArrayLen(); n > 0 && in.Ok(); n-- {
		r.Parcels = append(r.Parcels, Parcel{To: readKey(&in), Batch: in.CompactBytes()})
		kmsg.SkipTags(&in)
	}
	kmsg.SkipTags(&in)
	return in.Complete()
}
