package controller

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// DirNews is what a broker has to say of its log directories.
type DirNews struct {
	// Offline has the replicas whose directory has failed. Online has those that the metadata
	// wrongly takes for such, because they left the broker and came back while a report was on its way.
	Offline, Online []metadata.PartitionKey
	// Cordoned, unless nil, says whether all directories that work are cordoned.
	Cordoned *bool
}

// IsEmpty reports whether there is no news.
func (n DirNews) IsEmpty() bool { return len(n.Offline)+len(n.Online) == 0 && n.Cordoned == nil }

// ReportDirs records a broker's DirNews. Partitions that the broker does not host are skipped.
type ReportDirs struct {
	Broker      int32
	BrokerEpoch int64
	DirNews
}

// Decide implements Decision.
func (r ReportDirs) Decide(s State) ([]*metadata.Record, error) {
	if err := cmp.Or(checkBrokerEpoch(s.Image, r.Broker, r.BrokerEpoch), needDirs(s.Image, "news of log directories")); err != nil {
		return nil, err
	}
	e := newEdits(s.Image)
	if broker := *s.Image.Broker(r.Broker); r.Cordoned != nil && *r.Cordoned != broker.Cordoned {
		broker.Cordoned = *r.Cordoned
		e.records = append(e.records, metadata.BrokerRecord(broker))
	}
	for i, key := range slices.Concat(r.Offline, r.Online) {
		if d, err := e.byKey(key); err == nil && slices.Contains(d.Replicas, r.Broker) {
			d.setOffline(r.Broker, i < len(r.Offline))
			e.save(d)
		}
	}
	return e.records, nil
}

// setOffline takes a replica out of service, or lets it earn its way back. Its
// disk may yet return, though without what was not synced, so elections still wait
// for it where they would for a crashed broker. The new leader epoch voids
// the position that it has reported, and any proposal that has it in sync.
func (d *draft) setOffline(id int32, offline bool) {
	switch was := slices.Contains(d.Offline, id); {
	case offline && !was:
		d.distrust(id)
		d.Offline, d.newLeaderEpoch = slices.Concat(d.Offline, []int32{id}), true
	case was && !offline:
		d.Offline = without(d.Offline, id)
	}
}

func needDirs(image *metadata.Image, what string) error {
	if image.Level < metadata.LevelTiered {
		return kafkaerr.New(kerr.UnsupportedVersion, "%s needs %s %d, and the cluster is at %d: run `klamm cluster upgrade`",
			what, metadata.LevelFeature, metadata.LevelTiered, image.Level)
	}
	return nil
}

// checkCordon vets a change of a broker's cordoned.log.dirs.
func checkCordon(image *metadata.Image, node int32, next map[string]string) error {
	value, b := next[config.CordonedKey], image.Broker(node)
	if b == nil || value == "" || value == image.NodeConfigs(node)[config.CordonedKey] {
		return nil
	}
	// A registration that an earlier release's controller took has no paths.
	if err := config.CheckCordoned(value, b.LogDirs); err != nil && len(b.LogDirs) > 0 {
		return kafkaerr.New(kerr.InvalidRequest, "%s of broker %d: %w", config.CordonedKey, node, err)
	}
	return needDirs(image, config.CordonedKey)
}

func (c *Controller) noteDirs(ctx context.Context, r Report) error {
	if r.Dirs.IsEmpty() {
		return nil
	}
	refusal, err := Run(ctx, c, ReportDirs{Broker: r.Broker, BrokerEpoch: r.Epoch, DirNews: r.Dirs})
	if err = cmp.Or(err, refusal); err == nil && len(r.Dirs.Offline) > 0 {
		c.cfg.Logger.Warn("a log directory has failed, and its replicas are offline", "broker", r.Broker, "replicas", len(r.Dirs.Offline))
	}
	return err
}

func keySet(keys []metadata.PartitionKey) map[metadata.PartitionKey]bool {
	set := make(map[metadata.PartitionKey]bool, len(keys))
	for _, key := range keys {
		set[key] = true
	}
	return set
}
