package replica

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// visit stands for one fetch, of one entry that watches p.
func visit(t *testing.T, c *sessionCache, p *Partition, id, epoch int32, during func(*session)) int32 {
	t.Helper()
	req := &FetchRequest{SessionID: id, SessionEpoch: epoch, Partitions: []FetchPartition{{Key: Key{Partition: epoch}}}}
	s, id, err := c.begin(req, 10, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	if s.put(req.Partitions[0]).watch(p, byConsumer); during != nil {
		during(s)
	}
	c.end(s, id)
	return id
}

func TestSessionsReleaseTheirWatchersHoweverTheyEnd(t *testing.T) {
	c, p := new(sessionCache), new(Partition)
	for name, end := range map[string]func(id int32){
		"closed":  func(id int32) { visit(t, c, p, id, NoSession, nil) },
		"expired": func(int32) { c.expire(time.Now().Add(2 * sessionExpiresAfter)) },
		"closed while busy": func(id int32) {
			visit(t, c, p, id, 1, func(*session) { visit(t, c, p, id, NoSession, nil) })
		},
		"emptied": func(id int32) {
			visit(t, c, p, id, 1, func(s *session) {
				s.forget(Key{Partition: 0})
				s.forget(Key{Partition: 1})
			})
		},
	} {
		end(visit(t, c, p, 0, OpenSession, nil))
		if len(p.watchers) != 0 || c.entries.Load() != 0 {
			t.Fatalf("%s: %d watchers and %d entries are left", name, len(p.watchers), c.entries.Load())
		}
	}
}

func TestTheSessionThatOutgrowsTheCacheIsTheOneToGo(t *testing.T) {
	c, p := new(sessionCache), new(Partition)
	c.entries.Store(maxSessionEntries - 2)
	modest, greedy := visit(t, c, p, 0, OpenSession, nil), visit(t, c, p, 0, OpenSession, nil)
	if id := visit(t, c, p, 0, OpenSession, nil); id != 0 {
		t.Errorf("a full cache opened the session %d", id)
	}
	visit(t, c, p, greedy, 1, nil)
	for id, want := range map[int32]error{modest: nil, greedy: kerr.FetchSessionIDNotFound} {
		if _, _, err := c.begin(&FetchRequest{SessionID: id, SessionEpoch: 1}, 10, time.Now()); !errors.Is(err, want) {
			t.Errorf("got the error %v, want %v", err, want)
		}
	}
}

// A follower without a session could answer no probe.
func TestConsumersCannotCrowdOutAFollowersSession(t *testing.T) {
	c := new(sessionCache)
	c.entries.Store(maxSessionEntries)
	var id int32
	for epoch := range int32(3) {
		want := FetchPartition{Key: Key{Partition: epoch}}
		s, got, err := c.begin(&FetchRequest{Follower: &Follower{ID: 2}, SessionID: id, SessionEpoch: epoch, Partitions: []FetchPartition{want}}, 10, time.Now())
		if id = got; id == 0 || err != nil {
			t.Fatalf("fetch %d got the session %d and the error %v", epoch, id, err)
		}
		s.put(want)
		c.end(s, id)
	}
}

func TestNamesThatNoTopicCanHaveAreNotCached(t *testing.T) {
	c := new(sessionCache)
	req := &FetchRequest{Partitions: []FetchPartition{{Key: Key{Topic: strings.Repeat("x", 250)}}}}
	if _, id, err := c.begin(req, 10, time.Now()); id != 0 || err != nil {
		t.Errorf("got the session %d and the error %v, want neither", id, err)
	}
}

func TestAFullCacheIsSearchedOnlyOnceASessionMayBeEvictable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, p := new(sessionCache), new(Partition)
		for range 10 {
			visit(t, c, p, 0, OpenSession, nil)
			time.Sleep(time.Second)
		}
		visit(t, c, p, 0, OpenSession, nil)
		// Any lock that the refused client took would hang the test.
		for i := range int32(sessionShards) {
			c.lock(i)
		}
		id := visit(t, c, p, 0, OpenSession, nil)
		for i := range c.shards {
			c.shards[i].unlock()
		}
		time.Sleep(sessionEvictableAfter - 9500*time.Millisecond)
		if first, second := visit(t, c, p, 0, OpenSession, nil), visit(t, c, p, 0, OpenSession, nil); id != 0 || first == 0 || second != 0 || c.len() != 10 {
			t.Errorf("got the session %d from a full cache, then %d and %d with one evictable, leaving %d", id, first, second, c.len())
		}
	})
}

func TestASessionIsNeitherUsedNorClosedByAnotherPrincipal(t *testing.T) {
	c, p := new(sessionCache), new(Partition)
	id := visit(t, c, p, 0, OpenSession, nil)
	if _, _, err := c.begin(&FetchRequest{Owner: "User:other", SessionID: id, SessionEpoch: 1}, 10, time.Now()); !errors.Is(err, kerr.FetchSessionIDNotFound) {
		t.Errorf("using it gave the error %v", err)
	}
	for _, epoch := range []int32{NoSession, OpenSession} {
		if _, _, err := c.begin(&FetchRequest{Owner: "User:other", SessionID: id, SessionEpoch: epoch}, 10, time.Now()); err != nil {
			t.Fatal(err)
		}
	}
	if got := visit(t, c, p, id, 1, nil); got != id {
		t.Errorf("its owner got the session %d, want %d", got, id)
	}
}
