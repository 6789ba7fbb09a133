package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/metadata"
)

func TestTheTreeShowsTheTierFolderAndChains(t *testing.T) {
	key := metadata.PartitionKey{Topic: metadata.ID{1}}
	change, err := metadata.Empty().Apply(1, append(metadata.TopicRecords(&metadata.Topic{ID: key.Topic, Name: "t", Partitions: []*metadata.Partition{{}}}),
		metadata.LevelRecord(metadata.MaxLevel), metadata.TierRecord(metadata.Tier{ID: metadata.ID{2}}),
		metadata.ChainRecord(key, 5, &metadata.TieredSegment{Next: 10, Epochs: []metadata.EpochStart{{Epoch: 3}}}),
		metadata.TierRecord(metadata.Tier{ID: metadata.ID{0xab}})))
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]fields{}
	for _, file := range tierFiles(change.Image) {
		files[file.name] = file.content()
	}
	shown, err := json.Marshal(files)
	for _, want := range []string{`"folder":"ab00`, `"t-0":`, `"start":5`, `"next":10`, `"epoch":3`, `"former_tier_id":"` + metadata.ID{2}.String()} {
		if !strings.Contains(string(shown), want) {
			t.Errorf("%s is missing from %s (%v)", want, shown, err)
		}
	}
}
