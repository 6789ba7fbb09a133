package topics

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/console/web"
	"github.com/klamm-io/klamm/internal/partitioner"
)

const (
	produceTimeout = 8 * time.Second
	// maxBatchBytes is above what a form can hold, so that the topic's own limit decides.
	maxBatchBytes = 8 << 20
)

var producePage = newPage[heading]("produce.html")

func showProduce(r *web.Request) error {
	topic, err := lookUp(r.Context(), r.Client, r.PathValue("topic"))
	if err != nil {
		return err
	}
	return producePage.Render(r, *topic.Topic, headingOf(topic, "produce"))
}

func produce(r *web.Request) error {
	name := r.PathValue("topic")
	topic, err := lookUp(r.Context(), r.Client, name)
	if err != nil {
		return err
	}
	record, err := parseRecord(r, topic)
	if err == nil {
		err = send(r, record)
	}
	if err != nil {
		return producePage.Refuse(r, name, headingOf(topic, "produce"), web.Needs(err, "WRITE on the topic %s", name))
	}
	return r.Redirect(web.Path("topics", name), fmt.Sprintf("Produced a record at offset %d of partition %d.", record.Offset, record.Partition))
}

func parseRecord(r *web.Request, topic kmsg.MetadataResponseTopic) (*kgo.Record, error) {
	key, keyErr := parseBytes(r, "key")
	value, valueErr := parseBytes(r, "value")
	headers, headersErr := parsePairs("headers", r.PostFormValue("headers"))
	err := cmp.Or(keyErr, valueErr, headersErr)
	if err != nil {
		return nil, err
	}
	record := &kgo.Record{Topic: *topic.Topic, Partition: partitioner.Any, Value: value}
	if len(key) > 0 {
		record.Key = key
	}
	if r.PostFormValue("tombstone") != "" {
		if len(value) > 0 {
			return nil, web.Invalid("A tombstone has no value. Empty the value, or untick the box.")
		}
		record.Value = nil
	}
	for _, h := range headers {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: h.name, Value: append([]byte{}, h.value...)})
	}
	if text := r.PostFormValue("partition"); text != "" {
		record.Partition, err = parsePartition(topic, text)
	}
	return record, err
}

// parseBytes never returns nil without an error.
func parseBytes(r *web.Request, field string) ([]byte, error) {
	switch text := r.PostFormValue(field); r.PostFormValue(field + "_as") {
	case "", "text":
		// A browser sends every line break of a form as CR LF.
		return append([]byte{}, strings.ReplaceAll(text, "\r\n", "\n")...), nil
	case "hex":
		decoded, err := hex.AppendDecode([]byte{}, []byte(strings.Join(strings.Fields(text), "")))
		if err != nil {
			return nil, web.Invalid("The %s is not hex. Write two digits from 0 to f for each byte, as in 00 1f.", field)
		}
		return decoded, nil
	}
	return nil, web.Invalid("The %s must be written as text or as hex.", field)
}

// send fills in the record's partition and offset.
func send(r *web.Request, record *kgo.Record) error {
	client, err := r.NewClient(kgo.RecordPartitioner(partitioner.New(1, false)), kgo.ProducerLinger(0), kgo.RecordDeliveryTimeout(produceTimeout),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(maxBatchBytes))
	if err != nil {
		return err
	}
	// The client does not give up a record whose fate it does not know, so the wait has its own end.
	ctx, cancel := context.WithTimeout(r.Context(), produceTimeout+askTimeout)
	defer cancel()
	outcome := make(chan error, 1)
	client.Produce(ctx, record, func(_ *kgo.Record, err error) { outcome <- err })
	select {
	case err := <-outcome:
		if err != nil {
			return fmt.Errorf("the record was not acknowledged: %w", admin.WithMessage(err, ""))
		}
		return nil
	case <-ctx.Done():
		return web.Unavailable("The record was not acknowledged in time, but may have been written. See whether its partition has a leader and enough replicas in sync.")
	}
}
