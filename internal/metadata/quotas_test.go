package metadata_test

import (
	"maps"
	"testing"

	"github.com/klamm-io/klamm/internal/metadata"
)

func TestQuotasNeedTheirLevelAndOutlastASnapshot(t *testing.T) {
	anyone := metadata.QuotaName{Set: true}
	named := func(name string) metadata.QuotaName { return metadata.QuotaName{Set: true, Name: name} }
	want := map[metadata.QuotaEntity]metadata.QuotaValues{
		{User: anyone}:                           {metadata.ProducerByteRate: 1, metadata.RequestPercentage: 0.5},
		{ClientID: anyone}:                       {metadata.ConsumerByteRate: 2},
		{User: named("\xff"), ClientID: anyone}:  {metadata.ControllerMutationRate: 3},
		{User: named("a"), ClientID: named("b")}: {metadata.ProducerByteRate: 4},
		{IP: anyone}:                             {metadata.ConnectionCreationRate: 5},
		{IP: named("::1")}:                       {metadata.ConnectionCreationRate: 6},
	}
	var records []*metadata.Record
	for entity, values := range want {
		records = append(records, metadata.QuotasRecord(entity, values))
	}
	at := func(level metadata.Level) *metadata.Image {
		change, err := metadata.Empty().Apply(1, []*metadata.Record{metadata.LevelRecord(level)})
		if err != nil {
			t.Fatal(err)
		}
		return change.Image
	}
	if _, err := at(metadata.LevelReplicated).Apply(2, records); err == nil {
		t.Error("quotas were applied below their level")
	}
	change, err := at(metadata.LevelSecured).Apply(2, records)
	if err != nil {
		t.Fatal(err)
	}
	data, err := change.Image.EncodeSnapshot()
	if err != nil {
		t.Fatal(err)
	}
	image, err := metadata.DecodeSnapshot(data)
	if err != nil {
		t.Fatal(err)
	}
	if got := maps.Collect(image.Quotas.All()); !maps.Equal(got, want) {
		t.Errorf("the snapshot has %v, want %v", got, want)
	}
}
