package tier

import (
	"context"
	"errors"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/sleep"
)

// deleteBatch is how many objects are deleted by one call.
const deleteBatch = 500

// collect deletes what an image makes garbage, and takes what is done out of work.
func (c *Collector) collect(ctx context.Context, image *metadata.Image, work *backlog) (err error) {
	// The survey does not wait, since the metadata could meanwhile grow past the versions that give a loss away.
	if work.all {
		if work.all, err = c.survey(ctx, image); err != nil {
			return err
		}
	}
	// Other brokers get time to see the image, and to finish their reads.
	if work.isEmpty() || !sleep.For(ctx, c.cfg.Settings().Broker().Tier.TaskInterval) {
		return nil
	}
	for len(work.segments) > 0 {
		var names []string
		for _, stem := range work.segments[:min(len(work.segments), deleteBatch/2)] {
			names = append(names, stem+LogSuffix, stem+ManifestSuffix)
		}
		if err := c.cfg.Store.Delete(ctx, names...); err != nil {
			return err
		}
		work.segments = work.segments[len(names)/2:]
	}
	for topic := range work.topics {
		if err := c.sweep(ctx, image, topicFolder(image.TierID(), topic)); err != nil {
			return err
		}
		delete(work.topics, topic)
	}
	if !work.all {
		return nil
	}
	return c.sweep(ctx, image, Folder(image.TierID()))
}

// survey reports whether there is garbage, and it is safe to take it for that. It is not if
// the metadata has gone back in time: then what it does not know may be the only copy.
func (c *Collector) survey(ctx context.Context, image *metadata.Image) (hasGarbage bool, err error) {
	var newest uint64
	tierID := image.TierID()
	err = c.cfg.Store.List(ctx, Folder(tierID), func(name string) error {
		if key, s, ok := parseObjectName(tierID, name); ok {
			newest, hasGarbage = max(newest, s.Version), hasGarbage || isGarbage(image, key, &s)
		}
		return nil
	})
	if err != nil || newest <= image.Version {
		return hasGarbage, err
	}
	latest, err := c.cfg.ReportFound(ctx, tierID, newest)
	switch {
	case err != nil:
		return false, err
	case latest.TierID() != tierID:
		c.cfg.Logger.Error("the tier has objects that are newer than the metadata, which must have been restored from a backup; they are kept, and uploads go to a new folder",
			"kept", Folder(tierID), "new", Folder(latest.TierID()))
		return false, nil
	case latest.Version < newest:
		return false, errors.New("the tier has objects that are newer than the metadata")
	}
	return hasGarbage, nil
}

// sweep deletes the garbage in a folder.
func (c *Collector) sweep(ctx context.Context, image *metadata.Image, folder string) error {
	var names []string
	err := c.cfg.Store.List(ctx, folder, func(name string) (err error) {
		if key, s, ok := parseObjectName(image.TierID(), name); ok && isGarbage(image, key, &s) {
			names = append(names, name)
		}
		if len(names) == deleteBatch {
			names, err = nil, c.cfg.Store.Delete(ctx, names...)
		}
		return err
	})
	if err != nil || len(names) == 0 {
		return err
	}
	return c.cfg.Store.Delete(ctx, names...)
}

// isGarbage reports whether an upload is in no chain of an image, nor of any later one.
func isGarbage(image *metadata.Image, key metadata.PartitionKey, upload *metadata.TieredSegment) bool {
	topic, chain := image.TopicByID(key.Topic), image.Chain(key)
	if upload.Version > image.Version || chain.Has(upload) {
		return false
	}
	p := topic.Partition(key.Index)
	return topic == nil || p != nil && (upload.LeaderEpoch < p.LeaderEpoch || upload.Base < chain.Reached())
}
