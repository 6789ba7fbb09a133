package api

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// findTopic tells a name that no topic has from one that none can have.
func findTopic(image *metadata.Image, name string) (*metadata.Topic, error) {
	if topic := image.Topic(name); topic != nil {
		return topic, nil
	}
	if err := metadata.CheckTopicName(name); err != nil {
		return nil, err
	}
	return nil, kafkaerr.New(kerr.UnknownTopicOrPartition, "topic %q does not exist", name)
}
