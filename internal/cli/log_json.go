package cli

import (
	"encoding/json"
	"fmt"
	"io"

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
	DeleteHorizon *int64 `json:"delete_horizon,omitempty"`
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
	Headers []dumpPair     `json:"headers"`
	Control *controlMarker `json:"control,omitempty"`
	Decoded fmt.Stringer   `json:"decoded,omitempty"`
}

type dumpDamageLine struct {
	dumpLine
	Problem string `json:"problem"`
}

type dumpRemarkLine struct {
	dumpLine
	Remark string `json:"remark"`
}

// dumpPair holds a key and a value in the form that consume prints.
type dumpPair struct {
	Key   json.RawMessage `json:"key"`
	Value json.RawMessage `json:"value"`
}

func newDumpPair(key, value []byte) dumpPair {
	return dumpPair{appendBytesJSON(nil, key), appendBytesJSON(nil, value)}
}

// dumpJSON prints one object a line.
type dumpJSON struct {
	encoder       *json.Encoder
	path          string
	topic         string // Empty unless it is an internal one.
	batchPosition int64
}

func newDumpJSON(out io.Writer) *dumpJSON {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return &dumpJSON{encoder: encoder}
}

func (p *dumpJSON) file(path string, _ int64) error {
	p.path, p.topic = path, segmentTopic(path)
	return nil
}

func (p *dumpJSON) batch(b segmentBatch) error {
	p.batchPosition = b.position
	h := b.header
	var horizon *int64
	if ms := h.DeleteHorizon(); ms != record.NoHorizon {
		horizon = &ms
	}
	return p.encoder.Encode(dumpBatchLine{
		dumpLine:   dumpLine{"batch", p.path, b.position},
		BaseOffset: h.BaseOffset(), LastOffset: h.LastOffset(), Count: h.Count(), Size: h.Size(),
		Codec: h.Codec().String(), LeaderEpoch: h.LeaderEpoch(),
		ProducerID: h.ProducerID(), ProducerEpoch: h.ProducerEpoch(), BaseSequence: h.BaseSequence(),
		BaseTimestamp: h.BaseTimestamp(), MaxTimestamp: h.MaxTimestamp(), DeleteHorizon: horizon, LogAppendTime: h.LogAppendTime(),
		Transactional: h.Transactional(), Control: h.Control(), CRC: h.CRC(), CRCOK: b.crcOK,
	})
}

func (p *dumpJSON) record(r record.Record, control bool) error {
	line := dumpRecordLine{
		dumpLine: dumpLine{"record", p.path, p.batchPosition},
		Offset:   r.Offset, Timestamp: r.Timestamp, dumpPair: newDumpPair(r.Key, r.Value),
		Headers: make([]dumpPair, 0, len(r.Headers)),
	}
	for _, h := range r.Headers {
		line.Headers = append(line.Headers, newDumpPair([]byte(h.Key), h.Value))
	}
	if control {
		line.Control = parseControlMarker(r)
	} else {
		line.Decoded = decodeInternalRecord(p.topic, r)
	}
	return p.encoder.Encode(line)
}

func (p *dumpJSON) damage(position int64, problem string) error {
	return p.encoder.Encode(dumpDamageLine{dumpLine{"damage", p.path, position}, problem})
}

func (p *dumpJSON) remark(position int64, text string) error {
	return p.encoder.Encode(dumpRemarkLine{dumpLine{"remark", p.path, position}, text})
}
