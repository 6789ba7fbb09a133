package link

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The API keys of the calls for which Kafka has no request.
const (
	QuorumKey  kmsg.Key = 10000
	ReportKey  kmsg.Key = 10001
	LettersKey kmsg.Key = 10002
	TierKey    kmsg.Key = 10003
	BindKey    kmsg.Key = 10004
)

// private is what the messages of those calls share. They have only version 0,
// which is flexible, so that a later release can add tagged fields.
type private struct{}

func (private) MaxVersion() int16 { return 0 }
func (private) GetVersion() int16 { return 0 }
func (private) SetVersion(int16)  {}
func (private) IsFlexible() bool  { return true }

// PrivateResponse answers any of those calls.
type PrivateResponse struct {
	private
	request kmsg.Request
	code    int16
	data    []byte
	tags    kmsg.Tags
}

// Key implements kmsg.Response.
func (r *PrivateResponse) Key() int16 { return r.request.Key() }

// RequestKind implements kmsg.Response.
func (r *PrivateResponse) RequestKind() kmsg.Request { return r.request }

// AppendTo implements kmsg.Response.
func (r *PrivateResponse) AppendTo(dst []byte) []byte {
	dst = kbin.AppendCompactBytes(kbin.AppendInt16(dst, r.code), r.data)
	return r.tags.AppendEach(kbin.AppendUvarint(dst, uint32(r.tags.Len())))
}

// ReadFrom implements kmsg.Response.
func (r *PrivateResponse) ReadFrom(src []byte) error {
	in := kbin.Reader{Src: src}
	r.code, r.data, r.tags = in.Int16(), in.CompactBytes(), kmsg.ReadTags(&in)
	return in.Complete()
}

// setResults answers a call whose items succeed or fail alone.
func (r *PrivateResponse) setResults(errs []error) {
	for _, err := range errs {
		var tags kmsg.Tags
		r.data = kbin.AppendInt16(r.data, encodeError(&tags, err))
		r.data = tags.AppendEach(kbin.AppendUvarint(r.data, uint32(tags.Len())))
	}
}

// results returns what setResults was given, or the error of the whole call.
func (r *PrivateResponse) results() (errs []error, err error) {
	if err := decodeError(&r.tags, r.code); err != nil {
		return nil, err
	}
	in := kbin.Reader{Src: r.data}
	for len(in.Src) > 0 && in.Ok() {
		code, tags := in.Int16(), kmsg.ReadTags(&in)
		errs = append(errs, decodeError(&tags, code))
	}
	return errs, in.Complete()
}
