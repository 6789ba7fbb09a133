package httpsink

import (
	"context"
	"errors"
	"net/http"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/connectors/plainjson"
)

// maxBodyBytes ends a batch early. A larger record goes alone.
const maxBodyBytes = 4 << 20

// item is a record as it is sent.
type item struct {
	record          connect.SinkRecord
	method, address string
	body            []byte
}

type sink struct {
	env                       connect.SinkEnv
	client                    *client
	template, method, onNull  string
	prefix, separator, suffix string
	json                      bool
	batchSize                 int
	// settled has, until a Put succeeds, each partition's last offset that was delivered or rejected.
	settled map[connect.TopicPartition]int64
}

func open(_ context.Context, env connect.SinkEnv, cfg connect.Config) (connect.Sink, error) {
	c, err := newClient(cfg)
	if err != nil {
		return nil, err
	}
	s := &sink{
		env: env, client: c, template: cfg["http.api.url"], method: cfg["request.method"], onNull: cfg["behavior.on.null.values"],
		prefix: cfg["batch.prefix"], separator: cfg["batch.separator"], suffix: cfg["batch.suffix"],
		json: cfg["request.body.format"] == "json", batchSize: int(cfg.Int("batch.max.size")), settled: map[connect.TopicPartition]int64{},
	}
	if s.json && cfg.Bool("batch.json.as.array") && s.prefix+s.suffix == "" {
		s.prefix, s.suffix = "[", "]"
	}
	return s, nil
}

func (s *sink) Put(ctx context.Context, records []connect.SinkRecord) error {
	var batch []item
	size := 0
	for _, r := range records {
		if last, found := s.settled[r.Origin]; found && r.Offset <= last || s.ignores(r) {
			continue
		}
		next, flaw := s.prepare(r)
		if len(batch) > 0 && (flaw != nil || !s.fits(batch, size, next)) {
			if err := s.deliver(ctx, batch); err != nil {
				return err
			}
			batch, size = batch[:0], 0
		}
		if flaw == nil {
			batch, size = append(batch, next), size+len(next.body)+len(s.separator)
		} else if err := s.reject(ctx, r, flaw); err != nil {
			return err
		}
	}
	if len(batch) > 0 {
		if err := s.deliver(ctx, batch); err != nil {
			return err
		}
	}
	clear(s.settled)
	return nil
}

func (s *sink) ignores(r connect.SinkRecord) bool {
	if r.Value.Value == nil && s.onNull == "log" {
		s.env.Logger.Info("skipping a record with no value", "topic", r.Origin.Topic, "partition", r.Origin.Partition, "offset", r.Offset)
	}
	return r.Value.Value == nil && (s.onNull == "ignore" || s.onNull == "log")
}

func (s *sink) prepare(r connect.SinkRecord) (it item, err error) {
	it = item{record: r, method: s.method}
	switch {
	case r.Value.Value == nil && s.onNull == "fail":
		err = errors.New("the record has no value, and behavior.on.null.values is fail")
	case r.Value.Value == nil:
		it.method = http.MethodDelete
	case s.json:
		it.body, err = plainjson.Append(nil, r.Value)
	default:
		it.body, err = text(r.Value)
	}
	if err == nil {
		it.address, err = address(s.template, r)
	}
	return it, err
}

func (s *sink) fits(batch []item, size int, next item) bool {
	return len(batch) < s.batchSize && size+len(next.body) <= maxBodyBytes &&
		next.address == batch[0].address && next.method == batch[0].method && next.method != http.MethodDelete
}

// deliver sends a batch. If that is refused it sends each half, until the records at fault stand alone.
func (s *sink) deliver(ctx context.Context, batch []item) error {
	err := s.client.send(ctx, batch[0].method, batch[0].address, s.body(batch))
	if err == nil {
		for _, it := range batch {
			s.settled[it.record.Origin] = it.record.Offset
		}
		return nil
	}
	if _, refused := errors.AsType[*refusalError](err); !refused {
		return err
	}
	if len(batch) == 1 {
		return s.reject(ctx, batch[0].record, err)
	}
	if err := s.deliver(ctx, batch[:len(batch)/2]); err != nil {
		return err
	}
	return s.deliver(ctx, batch[len(batch)/2:])
}

func (s *sink) body(batch []item) []byte {
	if batch[0].method == http.MethodDelete {
		return nil
	}
	body := []byte(s.prefix)
	for i, it := range batch {
		if i > 0 {
			body = append(body, s.separator...)
		}
		body = append(body, it.body...)
	}
	return append(body, s.suffix...)
}

func (s *sink) reject(ctx context.Context, r connect.SinkRecord, cause error) error {
	if err := s.env.Reject(ctx, r, cause); err != nil {
		return err
	}
	s.settled[r.Origin] = r.Offset
	return nil
}

// Flush has nothing to do, since Put holds no record back.
func (*sink) Flush(context.Context) error { return nil }

func (s *sink) Close() error {
	s.client.http.CloseIdleConnections()
	return nil
}
