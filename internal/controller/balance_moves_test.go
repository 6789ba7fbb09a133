package controller

import (
	"slices"
	"testing"

	"github.com/klamm-io/klamm/internal/metadata"
)

// A move that is refused is planned again at once, so a job with one would never end.
func TestOneOfTwoUnregisteredReplicasIsRebuiltOnTheOnlySpareBroker(t *testing.T) {
	s := &script{t: t, State: stateWith(t, append(uniform(1, metadata.Partition{Replicas: []int32{1, 2, 3}, ISR: []int32{1}, Leader: 1}),
		metadata.LevelRecord(metadata.MaxLevel), metadata.BrokerRecord(metadata.Broker{ID: 4}), metadata.BalanceJobRecord(metadata.BalanceJob{ID: 1}))...)}
	c := newTerrain(s.State).chart(nil, nil)
	if step := decide(s, advanceJob{id: 1, queue: c.queue(c.plan(false))}); step.taken != 1 || step.failed {
		t.Errorf("the job's step is %+v", step)
	}
	if p := s.Image.Topic("t").Partitions[0]; !slices.Equal(p.Adding, []int32{4}) || !slices.Equal(p.Removing, []int32{2}) {
		t.Errorf("the partition is %+v", p)
	}
}
