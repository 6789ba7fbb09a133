package sim_test

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/sim"
	"github.com/klamm-io/klamm/internal/storage/tier"
	"github.com/klamm-io/klamm/internal/storage/tier/objects"
)

const (
	// latestPut is how long after its failure a put may still land.
	latestPut = 8 * time.Second
	// tidyLimit is the virtual time that a healed cluster gets to upload, trim and collect.
	tidyLimit = 2 * time.Minute
)

// newestImage needs a node that serves.
func (c *cluster) newestImage() (newest *metadata.Image) {
	for _, m := range c.members {
		if n := m.serving(); n != nil && (newest == nil || n.Image().Version > newest.Version) {
			newest = n.Image()
		}
	}
	return newest
}

// chained returns the names of the objects that the metadata refers to.
func (t *tiering) chained() (names []string) {
	image := t.newestImage()
	if topic := image.Topic(t.topic); topic != nil {
		for index := range int32(len(topic.Partitions)) {
			key := metadata.PartitionKey{Topic: topic.ID, Index: index}
			for s := range image.Chain(key).From(image.Chain(key).Start()) {
				name := tier.ObjectName(image.TierID(), key, s)
				names = append(names, name+tier.LogSuffix, name+tier.ManifestSuffix)
			}
		}
	}
	return names
}

// compare leaves out what entered or left the chains while the store was being listed.
func (t *tiering) compare() (seen sim.Inventoried) {
	before, stored, after := t.chained(), t.store.Names(), t.chained()
	for i, name := range stored {
		var encrypted bool
		if stored[i], encrypted = strings.CutSuffix(name, objects.EncryptedSuffix); encrypted != t.encrypted {
			t.clients.stuck("the store has %s, and the nodes' encryption is %t", name, t.encrypted)
		}
		if !slices.Contains(before, stored[i]) && !slices.Contains(after, stored[i]) {
			seen.Orphans = append(seen.Orphans, name)
		}
	}
	for _, name := range before {
		if slices.Contains(after, name) && !slices.Contains(stored, name) {
			seen.Missing = append(seen.Missing, name)
		}
	}
	return seen
}

// checkChains leaves the orphans out, since their collection takes time.
func (t *tiering) checkChains() { t.history.Add(sim.Inventoried{Missing: t.compare().Missing}) }

// awaitTidy writes the store down once it has no orphan, or the time for that is up.
func (t *tiering) awaitTidy() {
	seen := t.compare()
	for start := time.Now(); len(seen.Orphans) > 0 && time.Since(start) < tidyLimit; seen = t.compare() {
		time.Sleep(time.Second)
	}
	t.history.Add(seen)
}

// untrimmed returns a replica that keeps more than local retention and its last segments account for, or nil.
func (t *tiering) untrimmed() (*member, sim.Partition) {
	const mostRecords = 200
	for _, p := range t.watched {
		for _, m := range t.members {
			if s, ok := t.statusOf(m.id, p); ok && p.Topic == t.topic && s.End-s.LocalStart > mostRecords {
				return m, p
			}
		}
	}
	return nil, sim.Partition{}
}

// auditStore wants the disks trimmed and the store tidy, and empty once the topic is deleted.
func (t *tiering) auditStore() {
	time.Sleep(latestPut)
	await(tidyLimit, func() bool { m, _ := t.untrimmed(); return m == nil })
	if m, p := t.untrimmed(); m != nil {
		t.clients.stuck("node %d does not apply local retention to %s", m.id, p)
	}
	// What failed puts left is found by the hourly sweep, or that of a broker that takes the job over.
	if t.members[t.nodes-t.brokers].end(stop); !t.repair() {
		return
	}
	t.awaitTidy()
	t.tally.add(tieredSegments, len(t.chained())/2)

	ctx, cancel := context.WithTimeout(context.Background(), repairLimit)
	defer cancel()
	var err error
	// The client may still hold a connection to the broker that was stopped.
	await(repairLimit, func() bool {
		_, err = t.admin.kadm.DeleteTopic(ctx, t.topic)
		err = except(err, kerr.UnknownTopicOrPartition)
		return err == nil
	})
	if err != nil {
		t.clients.stuck("deleting %s: %v", t.topic, err)
	}
	t.awaitTidy()
}
