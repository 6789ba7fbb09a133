package topics

import (
	"fmt"
	"mime"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/console/web"
)

var recordPage = newPage[recordView]("record.html")

type recordView struct {
	heading
	Record shownRecord
	// Producer is -1 for one that is not idempotent.
	Producer                  int64
	Transactional, AppendTime bool
}

func showRecord(r *web.Request) error {
	offset, err := strconv.ParseInt(r.PathValue("offset"), 10, 64)
	if err != nil || offset < 0 {
		return web.Invalid("An offset is a number from 0 up, not %.40q.", r.PathValue("offset"))
	}
	if r.PathValue("partition") == "" {
		return web.Invalid("The address of a record must name its partition.")
	}
	client, err := r.NewClient()
	if err != nil {
		return err
	}
	chosen := selection{topic: r.PathValue("topic"), partition: r.PathValue("partition")}
	rd, topic, err := chosen.open(r.Context(), client)
	if err != nil {
		return err
	}
	l := rd.lanes[0]
	if offset < l.end {
		l.end = max(offset+1, l.start)
	}
	done, err := r.AwaitTurn(r.Context())
	if err != nil {
		return err
	}
	defer done()
	s := rd.scan(r.Context(), cursor{offset}, false, "", 1, pageBudget)
	switch {
	case rd.denial() != nil:
		return rd.denial()
	case l.err != nil:
		return web.Unavailable("%s", rd.faults()[0])
	case len(s.records) == 0 && s.spent:
		return web.Unavailable("The partition's leader did not send the record in time.")
	case len(s.records) == 0 || s.records[0].Offset != offset:
		return web.NotFound("Partition %d of the topic %s has no record at offset %d. It was removed, is a transaction's marker, or is yet to be written.", l.partition, chosen.topic, offset)
	}
	record := s.records[0]
	if part := r.FormValue("download"); part != "" {
		return download(r, record, part)
	}
	return recordPage.Render(r, fmt.Sprintf("Offset %d of partition %d", offset, l.partition), recordView{
		heading: headingOf(topic, ""), Record: pageLayout.show(record, ""),
		Producer: record.ProducerID, Transactional: record.Attrs.IsTransactional(), AppendTime: record.Attrs.TimestampType() == 1,
	})
}

func download(r *web.Request, record *kgo.Record, part string) error {
	content, ok := map[string][]byte{"key": record.Key, "value": record.Value}[part]
	if !ok {
		return web.Invalid("Only the key or the value can be downloaded.")
	}
	name := fmt.Sprintf("%s-%d-%d-%s.bin", record.Topic, record.Partition, record.Offset, part)
	r.W.Header().Set("Content-Type", "application/octet-stream")
	r.W.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	_, _ = r.W.Write(content) // A browser that has left needs no answer.
	return nil
}
