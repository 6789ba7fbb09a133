package admin

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The timestamps by which AskLeaders asks for the bounds of a log.
const (
	EndOffset   = -1
	StartOffset = -2
)

// Layout returns the topics as a broker knows them now, past the client's cache: those that
// are named, or else all that the caller may see. Each has its own error code.
func Layout(ctx context.Context, broker kmsg.Requestor, names ...string) ([]kmsg.MetadataResponseTopic, error) {
	req := kmsg.NewPtrMetadataRequest()
	req.AllowAutoTopicCreation = false
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	resp, err := req.RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	return resp.Topics, nil
}

// AskLeaders lists the first offset at or after a timestamp, or -1, for the partitions
// that topics has. Every one gets an entry, if only with an error. Unlike kadm it asks
// once, so a partition without a leader costs no time.
func AskLeaders(ctx context.Context, client *kgo.Client, topics []kmsg.MetadataResponseTopic, timestamp int64, committed bool) kadm.ListedOffsets {
	listed := make(kadm.ListedOffsets, len(topics))
	requests := map[int32]*kmsg.ListOffsetsRequest{}
	for _, t := range topics {
		name := TextOf(t.Topic)
		listed[name] = make(map[int32]kadm.ListedOffset, len(t.Partitions))
		for _, p := range t.Partitions {
			listed[name][p.Partition] = kadm.ListedOffset{
				Topic: name, Partition: p.Partition, Offset: -1, Err: RefusalError{Code: kerr.LeaderNotAvailable, Message: "it has no leader"},
			}
			if p.Leader < 0 {
				continue
			}
			req := requests[p.Leader]
			if req == nil {
				req = kmsg.NewPtrListOffsetsRequest()
				if requests[p.Leader] = req; committed {
					req.IsolationLevel = 1
				}
			}
			if n := len(req.Topics); n == 0 || req.Topics[n-1].Topic != name {
				req.Topics = append(req.Topics, kmsg.ListOffsetsRequestTopic{Topic: name})
			}
			ask, last := kmsg.NewListOffsetsRequestTopicPartition(), &req.Topics[len(req.Topics)-1]
			ask.Partition, ask.Timestamp = p.Partition, timestamp
			last.Partitions = append(last.Partitions, ask)
		}
	}
	var asking sync.WaitGroup
	var mu sync.Mutex
	for leader, req := range requests {
		asking.Go(func() {
			resp, err := req.RequestWith(ctx, client.Broker(int(leader)))
			mu.Lock()
			defer mu.Unlock()
			noteOffsets(listed, req, resp, err)
		})
	}
	asking.Wait()
	return listed
}

func noteOffsets(listed kadm.ListedOffsets, req *kmsg.ListOffsetsRequest, resp *kmsg.ListOffsetsResponse, err error) {
	missing := Unanswered(err)
	for _, t := range req.Topics {
		for _, p := range t.Partitions {
			listed[t.Topic][p.Partition] = kadm.ListedOffset{Topic: t.Topic, Partition: p.Partition, Offset: -1, Err: missing}
		}
	}
	if err != nil {
		return
	}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			if entry, asked := listed[t.Topic][p.Partition]; asked {
				entry.Offset, entry.Timestamp, entry.Err = p.Offset, p.Timestamp, Refused(p.ErrorCode, nil)
				listed[t.Topic][p.Partition] = entry
			}
		}
	}
}

// ReplicaSize finds a replica among one broker's directories, passing over the copy that a move is making.
func ReplicaSize(dirs kadm.DescribedLogDirs, tp TopicPartition) (bytes int64, found bool) {
	for _, d := range dirs {
		if p, ok := d.Topics[tp.Topic][tp.Partition]; ok && !p.IsFuture {
			return p.Size, true
		}
	}
	return 0, false
}
