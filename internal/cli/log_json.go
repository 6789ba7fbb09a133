package cli

import (
	"encoding/json"
	"io"
	"unicode/utf8"

	"github.com/klamm-io/klamm/internal/record"
)

// dumpLine starts every JSON line, so that each makes sense alone. A record's
// position is that of its batch.
type dumpLine struct {
	Type     string `json:"type"`
	File     string `json:"file"`
	Position int64  `json:"position"`
}

type dumpBatchLine struct {
	dumpLine
	BaseOffset    int64  `json:"base_offset"`
	LastOffset    int64  `json:"last_offset"`
	Count         int32  `json:"count"`
	Size          int    `json:"size"`
	Codec         string `json:"codec"`
	LeaderEpoch   int32  `json:"leader_epoch"`
	ProducerID    int64  `json:"producer_id"`
	ProducerEpoch int16  `json:"producer_epoch"`
	BaseSequence  int32  `json:"base_sequence"`
	BaseTimestamp int64  `json:"base_timestamp"`
	MaxTimestamp  int64  `json:"max_timestamp"`
	LogAppendTime bool   `json:"log_append_time"`
	Transactional bool   `json:"transactional"`
	Control       bool   `json:"control"`
	CRC           uint32 `json:"crc"`
	CRCOK         bool   `json:"crc_ok"`
}

type dumpRecordLine struct {
	dumpLine
	Offset    int64 `json:"offset"`
	Timestamp int64 `json:"timestamp"`
	dumpPair
	Headers []dumpPair     `json:"headers,omitempty"`
	Control *controlMarker `json:"control,omitempty"`
}

type dumpDamageLine struct {
	dumpLine
	Problem string `json:"problem"`
}

// dumpPair holds a key and a value as text, null or, failing those, base64.
type dumpPair struct {
	Key         *nullableText `json:"key,omitempty"`
	KeyBase64   []byte        `json:"key_base64,omitempty"`
	Value       *nullableText `json:"value,omitempty"`
	ValueBase64 []byte        `json:"value_base64,omitempty"`
}

// nullableText is nil for null, so a nil pointer to it can mean absent.
type nullableText *string

func newDumpPair(key, value []byte) (p dumpPair) {
	split := func(content []byte) (*nullableText, []byte) {
		switch {
		case content == nil:
			return new(nullableText), nil
		case utf8.Valid(content):
			return new(nullableText(new(string(content)))), nil
		default:
			return nil, content
		}
	}
	p.Key, p.KeyBase64 = split(key)
	p.Value, p.ValueBase64 = split(value)
	return p
}

// dumpJSON prints one object a line.
type dumpJSON struct {
	encoder       *json.Encoder
	path          string
	batchPosition int64
}

func newDumpJSON(out io.Writer) *dumpJSON {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return &dumpJSON{encoder: encoder}
}

func (p *dumpJSON) file(path string, _ int64) error {
	p.path = path
	return nil
}

func (p *dumpJSON) batch(b segmentBatch) error {
	p.batchPosition = b.position
	h := b.header
	return p.encoder.Encode(dumpBatchLine{
		dumpLine:   dumpLine{"batch", p.path, b.position},
		BaseOffset: h.BaseOffset(), LastOffset: h.LastOffset(), Count: h.Count(), Size: h.Size(),
		Codec: h.Codec().String(), LeaderEpoch: h.LeaderEpoch(),
		ProducerID: h.ProducerID(), ProducerEpoch: h.ProducerEpoch(), BaseSequence: h.BaseSequence(),
		BaseTimestamp: h.BaseTimestamp(), MaxTimestamp: h.MaxTimestamp(), LogAppendTime: h.LogAppendTime(),
		Transactional: h.Transactional(), Control: h.Control(), CRC: h.CRC(), CRCOK: b.crcOK,
	})
}

func (p *dumpJSON) record(r record.Record, control bool) error {
	line := dumpRecordLine{
		dumpLine: dumpLine{"record", p.path, p.batchPosition},
		Offset:   r.Offset, Timestamp: r.Timestamp, dumpPair: newDumpPair(r.Key, r.Value),
	}
	for _, h := range r.Headers {
		line.Headers = append(line.Headers, newDumpPair([]byte(h.Key), h.Value))
	}
	if control {
		line.Control = parseControlMarker(r)
	}
	return p.encoder.Encode(line)
}

func (p *dumpJSON) damage(position int64, problem string) error {
	return p.encoder.Encode(dumpDamageLine{dumpLine{"damage", p.path, position}, problem})
}
