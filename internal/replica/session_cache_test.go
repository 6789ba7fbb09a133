package replica

import (
	"errors"
	"strings"
	"testing"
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
	c, p := &sessionCache{byID: map[int32]*session{}}, new(Partition)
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
		if len(p.watchers) != 0 || c.entries != 0 {
			t.Fatalf("%s: %d watchers and %d entries are left", name, len(p.watchers), c.entries)
		}
	}
}

func TestTheSessionThatOutgrowsTheCacheIsTheOneToGo(t *testing.T) {
	c, p := &sessionCache{byID: map[int32]*session{}, entries: maxSessionEntries - 2}, new(Partition)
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

func TestNamesThatNoTopicCanHaveAreNotCached(t *testing.T) {
	c := &sessionCache{byID: map[int32]*session{}}
	req := &FetchRequest{Partitions: []FetchPartition{{Key: Key{Topic: strings.Repeat("x", 250)}}}}
	if _, id, err := c.begin(req, 10, time.Now()); id != 0 || err != nil {
		t.Errorf("got the session %d and the error %v, want neither", id, err)
	}
}
