package replica_test

import (
	"sync"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/replica"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// Fetches that kept waking each other would spin, which stops the virtual clock.
func TestAnAbandonedFetchAndItsSuccessorBothRest(t *testing.T) {
	runCompacted(t, func(t *testing.T, c *tn.Cluster) {
		leader := c.Node(1)
		put(t, leader, "a")
		var fetching sync.WaitGroup
		for due := range int64(2) {
			fetching.Go(func() {
				const wait = 100 * time.Millisecond
				request := replica.FetchRequest{
					SessionEpoch: replica.OpenSession, Follower: &replica.Follower{ID: 2, Epoch: leader.Image().Broker(2).Epoch},
					MaxWait: wait, MinBytes: 1, MaxBytes: 1 << 20,
					Partitions: []replica.FetchPartition{{
						Key: replica.Key{Topic: "c"}, Offset: 1, MaxBytes: 1 << 20, LeaderEpoch: replica.AnyEpoch, LastEpoch: -1,
						Compaction: replica.Compaction{Due: due},
					}},
				}
				// The fetch that opens a session is answered at once.
				id, _, err := leader.Replicas().Fetch(t.Context(), &request)
				if err != nil {
					t.Error(err)
				}
				time.Sleep(wait)
				request.SessionID, request.SessionEpoch, request.Partitions = id, 1, nil
				began := time.Now()
				_, results, err := leader.Replicas().Fetch(t.Context(), &request)
				if took := time.Since(began); err != nil || took != wait {
					t.Errorf("the fetch gave %+v and %v after %v", results, err, took)
				}
			})
		}
		fetching.Wait()
	})
}

// After an unclean election, a replica that has just been emptied still has the bound of a history that is lost.
func TestALeaderInheritsNoBoundBeyondWhatAFollowerHasCleaned(t *testing.T) {
	runCompacted(t, func(t *testing.T, c *tn.Cluster) {
		leader := c.Node(1)
		put(t, leader, "a=1")
		epoch := leader.Image().Broker(3).Epoch
		c.Node(3).Stop()
		_, results, err := leader.Replicas().Fetch(t.Context(), &replica.FetchRequest{
			SessionEpoch: replica.OpenSession, Follower: &replica.Follower{ID: 3, Epoch: epoch}, MaxBytes: 1 << 20,
			Partitions: []replica.FetchPartition{{
				Key: replica.Key{Topic: "c"}, MaxBytes: 1 << 20, LeaderEpoch: replica.AnyEpoch, LastEpoch: -1, Compaction: replica.Compaction{Bound: 2},
			}},
		})
		if err != nil || results[0].Err != nil {
			t.Fatal(results, err)
		}
		results[0].Records.Close()
		put(t, leader, "a", "b=1")
		time.Sleep(20 * time.Second)
		tn.Equal(t, "the leader's records", held(t, leader), "a b=1")
	})
}
