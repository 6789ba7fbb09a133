package topics

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/console/web"
)

// usage is what the leaders of some partitions hold.
type usage struct {
	starts, ends kadm.ListedOffsets
	dirs         map[int32]kadm.DescribedLogDirs
	// sizesDenied is set if the user lacks DESCRIBE on the cluster.
	sizesDenied bool
}

// measure leaves out what a leader does not tell in time.
func measure(r *web.Request, topics []kmsg.MetadataResponseTopic) *usage {
	ctx, cancel := context.WithTimeout(r.Context(), askTimeout)
	defer cancel()
	led := map[int32]*kadm.TopicsSet{}
	for _, t := range topics {
		for _, p := range t.Partitions {
			if p.Leader < 0 {
				continue
			}
			if led[p.Leader] == nil {
				led[p.Leader] = &kadm.TopicsSet{}
			}
			led[p.Leader].Add(admin.TextOf(t.Topic), p.Partition)
		}
	}
	u := &usage{dirs: map[int32]kadm.DescribedLogDirs{}}
	var asking sync.WaitGroup
	var mu sync.Mutex
	asking.Go(func() { u.starts = admin.AskLeaders(ctx, r.Client, topics, admin.StartOffset, false) })
	asking.Go(func() { u.ends = admin.AskLeaders(ctx, r.Client, topics, admin.EndOffset, false) })
	for leader, partitions := range led {
		asking.Go(func() {
			dirs, err := r.Admin.DescribeBrokerLogDirs(ctx, leader, *partitions)
			mu.Lock()
			defer mu.Unlock()
			u.dirs[leader], u.sizesDenied = dirs, u.sizesDenied || web.Denied(err)
		})
	}
	asking.Wait()
	return u
}

// holding has nil for what is unknown.
type holding struct{ Start, End, Records, Bytes *int64 }

func (u *usage) of(topic string, p kmsg.MetadataResponseTopicPartition) holding {
	tp := admin.TopicPartition{Topic: topic, Partition: p.Partition}
	h := holding{Start: admin.KnownOffset(u.starts, tp), End: admin.KnownOffset(u.ends, tp)}
	if h.Start != nil && h.End != nil {
		h.Records = new(max(*h.End-*h.Start, 0))
	}
	if size, ok := admin.ReplicaSize(u.dirs[p.Leader], tp); ok {
		h.Bytes = &size
	}
	return h
}

// summary is one topic in figures. A total is nil unless all its parts are known.
type summary struct {
	Name                 string
	Internal             bool
	Partitions, Replicas int
	// Offline and Short count the partitions without a leader, and those with replicas out of sync.
	Offline, Short int
	Records, Bytes *int64
}

func (u *usage) summarize(t kmsg.MetadataResponseTopic) summary {
	s := summary{Name: admin.TextOf(t.Topic), Internal: t.IsInternal, Partitions: len(t.Partitions), Records: new(int64), Bytes: new(int64)}
	add := func(total, part *int64) *int64 {
		if total == nil || part == nil {
			return nil
		}
		return new(*total + *part)
	}
	for _, p := range t.Partitions {
		h := u.of(s.Name, p)
		s.Records, s.Bytes, s.Replicas = add(s.Records, h.Records), add(s.Bytes, h.Bytes), max(s.Replicas, len(p.Replicas))
		if p.Leader < 0 {
			s.Offline++
		} else if len(p.ISR) < len(p.Replicas) {
			s.Short++
		}
	}
	return s
}
