//go:build integration

package soak

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const passingPrefix = "passing-"

// startChurn makes a topic and a group of each type in turn, uses them and deletes them.
func (l *load) startChurn() {
	round := 0
	l.writers.every(2*time.Second, func(ctx context.Context) {
		name := l.name(passingPrefix)
		membership := [][]kgo.Opt{
			{kgo.ConsumerGroup(name)},
			{kgo.ConsumerGroup(name), kgo.ServerSideBalancer(), kgo.Balancers(kgo.StickyBalancer())},
			{kgo.ShareGroup(name)},
		}
		round++
		l.useOnce(ctx, name, membership[round%len(membership)])
		l.sweep(ctx)
	})
}

// useOnce gives up if a fault is in its way. The run needs only some rounds to succeed.
func (l *load) useOnce(ctx context.Context, name string, membership []kgo.Opt) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if _, err := l.admin.CreateTopic(ctx, 2, nodeCount, nil, name); err != nil {
		return
	}
	client := l.connect(append(membership, kgo.ConsumeTopics(name), kgo.DefaultProduceTopic(name))...)
	defer client.Close()
	// A queue takes only what comes after it has begun, so one record may not be enough.
	for got := 0; got == 0 && ctx.Err() == nil; {
		client.Produce(ctx, kgo.StringRecord(padding), nil)
		poll, cancel := context.WithTimeout(ctx, beat)
		got = client.PollFetches(poll).NumRecords()
		cancel()
	}
	if _, generation := client.GroupMetadata(); generation > 0 {
		_ = client.CommitUncommittedOffsets(ctx) // Only to give the coordinator something to forget.
	}
}

// sweep deletes whatever is there, so it makes up for earlier rounds that a fault cut short.
func (l *load) sweep(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	lasting := func(name string) bool { return !strings.HasPrefix(name, passingPrefix) }
	groups, _ := l.admin.ListGroups(ctx)
	deletedGroups, _ := l.admin.DeleteGroups(ctx, slices.DeleteFunc(groups.Groups(), lasting)...)
	for _, group := range deletedGroups {
		if group.Err == nil {
			l.count(groupsDeleted)
		}
	}
	topics, _ := l.admin.ListTopics(ctx)
	deletedTopics, _ := l.admin.DeleteTopics(ctx, slices.DeleteFunc(topics.Names(), lasting)...)
	for _, topic := range deletedTopics {
		if topic.Err == nil {
			l.count(topicsDeleted)
		}
	}
}
