package config

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// ShareSettings tune share groups (KIP-932) and the coordinator of their state.
// What a single group may override is in ShareGroup.
type ShareSettings struct {
	// MaxSize bounds a group's members, and MaxSessions a node's share sessions.
	MaxSize, MaxSessions int
	// InitializeRetry is the longest pause before a partition's state is set up again.
	InitializeRetry time.Duration

	Topic  InternalTopic
	MinISR int
	// TopicCodec is the number of the codec that compresses the state topic.
	TopicCodec         int8
	WriteTimeout       time.Duration
	UpdatesPerSnapshot int
	// The periods of trimming the state topic, and of snapshots of quiet partitions.
	PruneInterval, ColdSnapshotInterval time.Duration

	// DeadLetterPrefix starts the name of every dead-letter topic. It may be empty.
	DeadLetterPrefix       string
	CreateDeadLetterTopics bool
}

func (s *Static) newShareSettings(r reader) ShareSettings {
	return ShareSettings{
		MaxSize:                r.int("group.share.max.size"),
		MaxSessions:            r.int("group.share.max.share.sessions"),
		InitializeRetry:        r.millis("group.share.initialize.retry.interval.ms"),
		Topic:                  s.newInternalTopic(r, "share.coordinator.state.topic."),
		MinISR:                 r.int("share.coordinator.state.topic.min.isr"),
		TopicCodec:             int8(r.int("share.coordinator.state.topic.compression.codec")), //nolint:gosec // See reader.
		WriteTimeout:           r.millis("share.coordinator.write.timeout.ms"),
		UpdatesPerSnapshot:     r.int("share.coordinator.snapshot.update.records.per.snapshot"),
		PruneInterval:          r.millis("share.coordinator.state.topic.prune.interval.ms"),
		ColdSnapshotInterval:   r.millis("share.coordinator.cold.partition.snapshot.interval.ms"),
		DeadLetterPrefix:       r("errors.deadletterqueue.topic.name.prefix"),
		CreateDeadLetterTopics: r.bool("errors.deadletterqueue.auto.create.topics.enable"),
	}
}

// ShareGroup holds the settings in effect for one share group.
type ShareGroup struct {
	SessionTimeout, HeartbeatInterval, AssignmentInterval time.Duration

	LockDuration            time.Duration
	DeliveryLimit, MaxLocks int
	Reset                   ShareReset
	ReadCommitted, MayRenew bool

	// Backoff is 0 for none. MaxBackoff is never below it.
	Backoff, MaxBackoff time.Duration
	OrderByKey          bool

	// DeadLetterTopic is empty for none.
	DeadLetterTopic string
	CopyDeadLetters bool
}

// newShareGroup reads the keys that the node has limits for from bounded.
func newShareGroup(r, bounded reader) ShareGroup {
	reset, _ := parseShareReset(r("share.auto.offset.reset")) // It passed the key's check.
	g := ShareGroup{
		SessionTimeout:     bounded.millis("share.session.timeout.ms"),
		HeartbeatInterval:  bounded.millis("share.heartbeat.interval.ms"),
		AssignmentInterval: bounded.millis("share.assignment.interval.ms"),
		LockDuration:       bounded.millis("share.record.lock.duration.ms"),
		DeliveryLimit:      bounded.int("share.delivery.count.limit"),
		MaxLocks:           bounded.int("share.partition.max.record.locks"),
		Reset:              reset,
		ReadCommitted:      r("share.isolation.level") == "read_committed",
		MayRenew:           r.bool("share.renew.acknowledge.enable"),
		Backoff:            r.millis(backoffKey),
		MaxBackoff:         max(r.millis(backoffKey), r.millis(maxBackoffKey)),
		OrderByKey:         r.bool("klamm.share.order.by.key"),
		DeadLetterTopic:    r("errors.deadletterqueue.topic.name"),
		CopyDeadLetters:    r.bool("errors.deadletterqueue.copy.record.enable"),
	}
	g.HeartbeatInterval = withinSession(g.HeartbeatInterval, g.SessionTimeout)
	return g
}

const (
	backoffKey    = "klamm.share.backoff.ms"
	maxBackoffKey = "klamm.share.backoff.max.ms"
)

func backoffConflicts(overrides layer, r reader) []conflict {
	if overrides[maxBackoffKey] == "" || r.int64(backoffKey) <= r.int64(maxBackoffKey) {
		return nil
	}
	return []conflict{{[]string{backoffKey, maxBackoffKey}, fmt.Sprintf("%s (%s) must not be above %s (%s)", backoffKey, r(backoffKey), maxBackoffKey, r(maxBackoffKey))}}
}

// ResetKind says how a share group chooses its first offset in a partition.
type ResetKind int8

// The kinds of share.auto.offset.reset.
const (
	ResetLatest ResetKind = iota
	ResetEarliest
	ResetByDuration
)

// ShareReset is a value of share.auto.offset.reset. The zero value is latest.
type ShareReset struct {
	Kind ResetKind
	// Duration is how far back ResetByDuration starts, or Forever if that is too long to represent.
	Duration time.Duration
}

func parseShareReset(value string) (ShareReset, error) {
	switch value {
	case "latest":
		return ShareReset{Kind: ResetLatest}, nil
	case "earliest":
		return ShareReset{Kind: ResetEarliest}, nil
	}
	text, ok := strings.CutPrefix(value, "by_duration:")
	text = strings.ToUpper(text)
	parts := isoDuration().FindStringSubmatch(text)
	if !ok || parts == nil || text == "P" || strings.HasSuffix(text, "T") {
		return ShareReset{}, errors.New("must be earliest, latest, or by_duration: and an ISO 8601 duration such as PT1H")
	}
	parts[5] = (parts[5] + "000000000")[:9]
	var total time.Duration
	for i, unit := range [...]time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second, time.Nanosecond} {
		n, _ := strconv.ParseInt(parts[i+1], 10, 64) // A missing part reads as 0, and a huge one as the limit.
		if n > int64((Forever-total)/unit) {
			return ShareReset{ResetByDuration, Forever}, nil
		}
		total += time.Duration(n) * unit
	}
	return ShareReset{ResetByDuration, total}, nil
}

var isoDuration = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^P(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+)(?:[.,](\d{0,9}))?S)?)?$`)
})

func checkShareReset(value string) error {
	_, err := parseShareReset(value)
	return err
}

var topicName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-zA-Z0-9._-]{0,249}$`) })

func checkDeadLetterTopic(value string) error {
	if !topicName().MatchString(value) || value == "." || value == ".." || strings.HasPrefix(value, "__") {
		return errors.New("must be empty, or the name of a topic that does not start with __")
	}
	return nil
}
