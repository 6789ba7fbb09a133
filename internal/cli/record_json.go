package cli

import (
	"encoding/base64"
	"fmt"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/admin"
)

// appendRecordJSON appends the JSON line for r, without a line break.
// parseRecordJSON reads it back. It does without encoding/json, which leaves
// characters that steer a terminal unescaped and would set the pace of consume.
func appendRecordJSON(dst []byte, r *kgo.Record) []byte {
	dst = appendBytesJSON(append(dst, `{"topic":`...), []byte(r.Topic))
	dst = strconv.AppendInt(append(dst, `,"partition":`...), int64(r.Partition), 10)
	dst = strconv.AppendInt(append(dst, `,"offset":`...), r.Offset, 10)
	dst = strconv.AppendInt(append(dst, `,"timestamp":`...), r.Timestamp.UnixMilli(), 10)
	dst = appendBytesJSON(append(dst, `,"key":`...), r.Key)
	dst = appendBytesJSON(append(dst, `,"value":`...), r.Value)
	dst = append(dst, `,"headers":[`...)
	for i, header := range r.Headers {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendBytesJSON(append(dst, `{"key":`...), []byte(header.Key))
		dst = appendBytesJSON(append(dst, `,"value":`...), header.Value)
		dst = append(dst, '}')
	}
	return append(dst, "]}"...)
}

// appendBytesJSON appends null, a string, or {"base64":...} for what no JSON
// string can hold.
func appendBytesJSON(dst, data []byte) []byte {
	switch {
	case data == nil:
		return append(dst, "null"...)
	case utf8.Valid(data):
		return appendStringJSON(dst, data)
	default:
		dst = base64.StdEncoding.AppendEncode(append(dst, `{"base64":"`...), data)
		return append(dst, `"}`...)
	}
}

// appendStringJSON appends text, which is valid UTF-8, as a JSON string.
func appendStringJSON(dst, text []byte) []byte {
	dst = append(dst, '"')
	for _, r := range string(text) {
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r >= ' ' && r <= '~':
			dst = append(dst, byte(r))
		case r == '\n':
			dst = append(dst, `\n`...)
		case r == '\r':
			dst = append(dst, `\r`...)
		case r == '\t':
			dst = append(dst, `\t`...)
		case admin.IsUnsafeRune(r):
			for _, unit := range utf16.AppendRune(nil, r) {
				dst = fmt.Appendf(dst, `\u%04x`, unit)
			}
		default:
			dst = utf8.AppendRune(dst, r)
		}
	}
	return append(dst, '"')
}
