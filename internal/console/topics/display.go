package topics

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
)

// form is how a key or value is shown.
type form string

const (
	formNull   form = "null"
	formEmpty  form = "empty"
	formText   form = "text"
	formJSON   form = "json"
	formBinary form = "binary"
)

// extent is how much of a key or value is shown.
type extent struct {
	textBytes, lines, binaryBytes int
	// dump lays binary out with offsets and letters.
	dump bool
}

// layout is how much of a record is shown.
type layout struct {
	key, value, header extent
	// No header is shown past so many, or once those before it have so many bytes.
	headers, headerBytes int
}

var (
	briefExtent = extent{textBytes: 200, lines: 3, binaryBytes: 32}
	wholeExtent = extent{textBytes: 1 << 20, lines: 1 << 20, binaryBytes: 256 << 10, dump: true}
	rowLayout   = layout{key: briefExtent, value: extent{textBytes: 1000, lines: 14, binaryBytes: 96}, header: briefExtent, headers: 6, headerBytes: 1 << 20}
	pageLayout  = layout{key: wholeExtent, value: wholeExtent, header: extent{textBytes: 16 << 10, lines: 1000, binaryBytes: 4 << 10}, headers: 1000, headerBytes: 1 << 20}
)

// maxIndentedBytes is the largest JSON that is laid out. More is shown as it is.
const maxIndentedBytes = 4 << 20

// shown is a user's bytes as plain text, for a template to escape.
type shown struct {
	Form  form
	Runs  []run
	Bytes int
	Cut   bool
}

// run is a stretch of text. If Escaped, it spells characters that would be invisible or
// would reorder their neighbours, and is styled so as not to pass for the same letters.
type run struct {
	Text    string
	Escaped bool
}

type shownHeader struct {
	Key   shown
	Value shown
}

type shownRecord struct {
	Partition   int32
	Offset      int64
	Time        string
	Key         shown
	Value       shown
	Headers     []shownHeader
	MoreHeaders int
	// Link leads to the whole record.
	Link string
}

func (l layout) show(r *kgo.Record, link string) shownRecord {
	s := shownRecord{Partition: r.Partition, Offset: r.Offset, Time: "none", Key: l.key.show(r.Key), Value: l.value.show(r.Value), Link: link}
	if r.Timestamp.UnixMilli() >= 0 {
		s.Time = r.Timestamp.UTC().Format("2006-01-02 15:04:05.000")
	}
	leftBytes := l.headerBytes
	for _, h := range r.Headers[:min(len(r.Headers), l.headers)] {
		if leftBytes <= 0 {
			break
		}
		leftBytes -= min(len(h.Key), l.header.textBytes) + min(len(h.Value), l.header.textBytes)
		s.Headers = append(s.Headers, shownHeader{l.header.showPlain([]byte(h.Key)), l.header.showPlain(h.Value)})
	}
	s.MoreHeaders = len(r.Headers) - len(s.Headers)
	return s
}

func (e extent) show(b []byte) shown {
	indented, ok := indent(b)
	if !ok {
		return e.showPlain(b)
	}
	s := shown{Form: formJSON, Bytes: len(b)}
	s.Runs, s.Cut = e.runs(indented)
	return s
}

func (e extent) showPlain(b []byte) shown {
	s := shown{Form: formText, Bytes: len(b)}
	switch {
	case b == nil:
		s.Form = formNull
	case len(b) == 0:
		s.Form = formEmpty
	case isBinary(b):
		head := b[:min(len(b), e.binaryBytes)]
		s.Form, s.Cut = formBinary, len(head) < len(b)
		if e.dump {
			s.Runs = []run{{Text: hex.Dump(head)}}
		} else {
			s.Runs = []run{{Text: fmt.Sprintf("% x", head)}}
		}
	default:
		s.Runs, s.Cut = e.runs(b)
	}
	return s
}

// isBinary does not trust valid UTF-8, which a small big-endian number also is.
func isBinary(b []byte) bool {
	controls := 0
	for _, c := range b {
		if c < ' ' && c != '\n' && c != '\r' && c != '\t' {
			controls++
		}
	}
	return controls > len(b)/4 || bytes.IndexByte(b, 0) >= 0 || !utf8.Valid(b)
}

func (e extent) runs(text []byte) (runs []run, cut bool) {
	var current strings.Builder
	escaped, lines := false, 1
	flush := func() {
		if current.Len() > 0 {
			runs = append(runs, run{current.String(), escaped})
			current.Reset()
		}
	}
	for at := 0; at < len(text); {
		r, size := utf8.DecodeRune(text[at:])
		if r == '\n' {
			lines++
		}
		if at += size; at > e.textBytes || lines > e.lines {
			cut = true
			break
		}
		if hidden := r != '\n' && r != '\t' && !unicode.IsGraphic(r); hidden != escaped {
			flush()
			escaped = hidden
		}
		if escaped {
			current.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			current.WriteRune(r)
		}
	}
	flush()
	return runs, cut
}

// indent lays out a JSON object or array. It only moves white space, so numbers,
// escapes, repeated keys and the order of keys stay as they were written.
func indent(b []byte) ([]byte, bool) {
	b = bytes.Trim(b, " \t\r\n")
	if len(b) == 0 || len(b) > maxIndentedBytes || b[0] != '{' && b[0] != '[' || !utf8.Valid(b) {
		return nil, false
	}
	// Indentation grows with the square of the depth.
	if indentationBytes(b) > 8*len(b)+4096 {
		return nil, false
	}
	var out bytes.Buffer
	err := json.Indent(&out, b, "", "  ")
	return out.Bytes(), err == nil
}

func indentationBytes(b []byte) (total int) {
	depth, quoted := 0, false
	for i := 0; i < len(b); i++ {
		switch c := b[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
			total += 2 * depth
		case c == '}' || c == ']':
			depth = max(depth-1, 0)
			total += 2 * depth
		case c == ',':
			total += 2 * depth
		}
	}
	return total
}
