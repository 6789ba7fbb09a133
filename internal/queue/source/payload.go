package source

import (
	"cmp"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/wire"
)

// Payload is record batches for a reply. The zero Payload is empty. Of several
// copies of one Payload, exactly one is closed or appended.
type Payload struct {
	parts []part
	// size is the bytes of all parts, and copied of those in memory.
	size, copied int
}

// part is a thinned batch, or else whole ones in a file.
type part struct {
	thinned record.Batch
	span    disk.Span
}

// Len is the number of bytes.
func (p *Payload) Len() int { return p.size }

// Close releases the files and empties the Payload.
func (p *Payload) Close() {
	for i := range p.parts {
		p.parts[i].span.Close()
	}
	*p = Payload{}
}

// AppendTo adds Len bytes to a reply, which takes over closing the files, and
// empties the Payload. After an error the reply must not be sent.
func (p *Payload) AppendTo(reply *wire.Reply) (err error) {
	for _, part := range p.parts {
		reply.Bytes = append(reply.Bytes, part.thinned...)
		err = cmp.Or(err, reply.AppendSpan(part.span))
	}
	*p = Payload{}
	return err
}

// addSpan takes over closing the span.
func (p *Payload) addSpan(span disk.Span) {
	p.size += span.Len()
	if len(p.parts) == 0 || !p.parts[len(p.parts)-1].span.Join(&span) {
		p.parts = append(p.parts, part{span: span})
	}
}

func (p *Payload) addThinned(b record.Batch) {
	p.parts = append(p.parts, part{thinned: b})
	p.size, p.copied = p.size+len(b), p.copied+len(b)
}
