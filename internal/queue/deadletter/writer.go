package deadletter

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/controller/link"
	"github.com/klamm-io/klamm/internal/coordinator/courier"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/queue/source"
	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/replica"
	"github.com/klamm-io/klamm/internal/wire"
)

const (
	// commitTimeout is for each batch. Were it for a whole Send, a long one would repeat its start for ever.
	commitTimeout = 10 * time.Second
	// A batch takes no more letters once it has maxLetters, or copies of batchBytes.
	maxLetters, batchBytes = 1000, 512 << 10
)

// Config is what NewWriter needs.
type Config struct {
	NodeID   int32
	Replicas *replica.Manager
	// Create makes a topic of the default shape. Settings have the form key=value.
	Create func(ctx context.Context, topic string, settings ...string) error
	// Listener names the inter-broker listener, whose protocol Dial speaks.
	Listener string
	Dial     func(ctx context.Context, address string) (net.Conn, error)
}

// Writer writes a node's dead letters, and takes those of other nodes. It is safe for concurrent use.
type Writer struct {
	cfg     Config
	courier *courier.Courier[link.Parcel, error]
}

// NewWriter returns a Writer that has no connections yet.
func NewWriter(cfg Config) *Writer {
	send := func(ctx context.Context, client *wire.Client, take func() []link.Parcel) ([]error, error) {
		return link.SendLetters(ctx, client, take())
	}
	return &Writer{cfg: cfg, courier: courier.New(courier.Config{
		Listener: cfg.Listener, Dial: cfg.Dial, ClientID: "klamm-dead-letters", Timeout: commitTimeout + 2*time.Second,
	}, send)}
}

// Apply ends the calls to brokers that have gone.
func (w *Writer) Apply(change metadata.Change) {
	if change.Brokers {
		w.courier.DropGone(change.Image)
	}
}

// Close ends all calls to other brokers.
func (w *Writer) Close() { w.courier.Close() }

// Send reads the records of letters, writes them in that order and returns nil once all are committed.
// It makes one attempt, and after an error any of them may have been written.
func (w *Writer) Send(ctx context.Context, group string, settings config.ShareGroup, from *source.Log, letters []Letter) error {
	if _, err := from.Bounds(); err != nil {
		return err // The next leader sends them.
	}
	s := sending{Writer: w, origin: origin{group: group, deliveryLimit: settings.DeliveryLimit}}
	s.topic, s.partition = from.Name()
	if settings.DeadLetterTopic == "" || settings.DeadLetterTopic == s.topic || len(letters) == 0 {
		return nil
	}
	topic, err := w.find(ctx, settings.DeadLetterTopic)
	if err == nil {
		_, err = w.admit(topic) // Before any record is read.
	}
	if err != nil {
		return err
	}
	s.to = metadata.PartitionKey{Topic: topic.ID, Index: s.partition % int32(len(topic.Partitions))}

	var batch []draft
	for size := 0; len(letters) > 0; {
		drafts, err := nextDrafts(from, letters, settings.CopyDeadLetters)
		if err != nil {
			return fmt.Errorf("reading offset %d of %s-%d for its dead letter: %w", letters[0].Offset, s.topic, s.partition, err)
		}
		for _, d := range drafts {
			batch, letters, size = append(batch, d), letters[1:], size+d.bytes()
			if len(batch) < maxLetters && size < batchBytes && len(letters) > 0 {
				continue
			}
			if err := s.fit(ctx, batch); err != nil {
				return fmt.Errorf("writing dead letters to %s-%d: %w", topic.Name, s.to.Index, err)
			}
			batch, size = nil, 0
		}
	}
	return nil
}

// sending is one call of Send.
type sending struct {
	*Writer
	origin
	to metadata.PartitionKey
}

// fit writes drafts in as many batches as it takes. The leader has the last word on size, since it may recompress.
func (s *sending) fit(ctx context.Context, drafts []draft) error {
	err := s.write(ctx, drafts, record.None)
	if !errors.Is(err, kerr.MessageTooLarge) {
		return err
	}
	if half := len(drafts) / 2; half > 0 {
		if err := s.fit(ctx, drafts[:half]); err != nil {
			return err
		}
		return s.fit(ctx, drafts[half:])
	}
	if drafts[0].bytes() == 0 {
		return err
	}
	// The record may have fitted its own topic only because it was compressed.
	if err := s.write(ctx, drafts, record.Gzip); !errors.Is(err, kerr.MessageTooLarge) {
		return err
	}
	return s.write(ctx, []draft{{Letter: drafts[0].Letter, omitted: tooLarge}}, record.None)
}

// write commits one batch.
func (s *sending) write(ctx context.Context, drafts []draft, codec record.Codec) error {
	image := s.cfg.Replicas.Image()
	topic := image.TopicByID(s.to.Topic)
	if topic == nil {
		return kafkaerr.New(kerr.UnknownTopicID, "the topic has been deleted")
	}
	settings, err := s.admit(topic)
	if err != nil {
		return err
	}
	batch, err := s.build(drafts, codec, settings)
	if err != nil {
		return err
	}
	parcel, leader := link.Parcel{To: s.to, Batch: batch}, topic.Partition(s.to.Index).Leader
	if leader == s.cfg.NodeID {
		return s.Receive(ctx, []link.Parcel{parcel})[0]
	}
	errs, err := s.courier.Start(ctx, image, leader, courier.Size{Partitions: 1, Bytes: len(batch)}, parcel).Wait()
	if err != nil {
		return err
	}
	return errs[0]
}

func (s *sending) build(drafts []draft, codec record.Codec, settings *config.Topic) (record.Batch, error) {
	records, now := make([]record.Record, len(drafts)), time.Now()
	for i := range drafts {
		if records[i] = s.record(&drafts[i], now); settings.Compact && records[i].Key == nil {
			return nil, kafkaerr.New(kerr.InvalidConfig, "the topic is compacted and a letter has no key: set cleanup.policy=delete on it")
		}
	}
	batch, err := record.Build(records, record.BuildOptions{Codec: codec})
	if err != nil {
		return nil, kafkaerr.New(kerr.MessageTooLarge, "%v", err) // It has too many bytes or headers.
	}
	// A broker hangs up on a request that is too large, and the batch may share its request with others.
	if limit := min(settings.MaxMessageBytes, int(s.cfg.Replicas.Settings().Broker().MaxRequestBytes)/2); len(batch) > limit {
		return nil, kafkaerr.New(kerr.MessageTooLarge, "a letter of %d bytes is over the limit of %d: raise max.message.bytes on the topic", len(batch), limit)
	}
	return batch, nil
}
