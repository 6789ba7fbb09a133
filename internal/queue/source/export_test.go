package source

import "slices"

// Bytes returns a copy of the batches.
func (p *Payload) Bytes() ([]byte, error) {
	all := make([]byte, 0, p.size)
	for _, part := range p.parts {
		all = append(all, part.thinned...)
		at := len(all)
		all = slices.Grow(all, part.span.Len())[:at+part.span.Len()]
		if err := part.span.Fill(all[at:]); err != nil {
			return nil, err
		}
	}
	return all, nil
}
