package config

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// asTotal is the local retention that stands for the total one.
const asTotal = -2

// TierSettings say where tiered segments go, and how fast.
type TierSettings struct {
	// URL is empty without a tier. Otherwise either Dir or Bucket is set.
	URL string
	// Dir is absolute.
	Dir string
	// Prefix is empty, or ends in a slash.
	Bucket, Prefix string
	// Endpoint and Region are empty to leave them to the AWS SDK.
	Endpoint, Region string
	PathStyle        bool
	// RequestTimeout bounds a request that moves no data.
	RequestTimeout time.Duration

	CacheBytes int64
	// TaskInterval is the period of uploads and of retention.
	TaskInterval time.Duration
	// Uploads and Reads bound how many of each run at once.
	Uploads, Reads int
	// The rates are math.MaxInt64 for no limit.
	CopyBytesPerSecond, FetchBytesPerSecond int64
	// FetchWait is how long a fetch waits for the store, and LookupTimeout a search by time.
	FetchWait, LookupTimeout time.Duration
}

// TopicTier holds a topic's settings for tiering.
type TopicTier struct {
	Enabled, CopyDisabled, DeleteOnDisable bool
	// LocalRetention is Forever, and LocalRetentionBytes negative, for no limit. Neither
	// exceeds the total retention.
	LocalRetention      time.Duration
	LocalRetentionBytes int64
}

func newTierSettings(r reader) TierSettings {
	t, _ := parseTierURL(r(tierURLKey)) // It passed its key's check.
	t.Endpoint, t.Region = r("klamm.tier.endpoint"), r("klamm.tier.region")
	t.PathStyle = r("klamm.tier.path.style") == "true" || r("klamm.tier.path.style") == "" && t.Endpoint != ""
	t.RequestTimeout = r.millis("klamm.tier.request.timeout.ms")
	t.CacheBytes = r.int64("klamm.tier.cache.bytes")
	t.TaskInterval = r.millis("remote.log.manager.task.interval.ms")
	t.Uploads = r.int("remote.log.manager.copier.thread.pool.size")
	t.Reads = r.int("remote.log.reader.threads")
	t.CopyBytesPerSecond = r.int64("remote.log.manager.copy.max.bytes.per.second")
	t.FetchBytesPerSecond = r.int64("remote.log.manager.fetch.max.bytes.per.second")
	t.FetchWait = r.millis("remote.fetch.max.wait.ms")
	t.LookupTimeout = r.millis("remote.list.offsets.request.timeout.ms")
	return t
}

func parseTierURL(text string) (TierSettings, error) {
	if text == "" {
		return TierSettings{}, nil
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.User != nil || strings.ContainsAny(text, "?#"):
	case u.Scheme == "file" && u.Host == "" && path.IsAbs(u.Path):
		return TierSettings{URL: text, Dir: path.Clean(u.Path)}, nil
	case u.Scheme == "s3" && u.Host != "" && isMadeOf(u.Host, "-_.") && len(u.Path) <= maxTierPrefixBytes:
		t := TierSettings{URL: text, Bucket: u.Host}
		if prefix := strings.Trim(path.Clean("/"+u.Path), "/"); prefix != "" {
			t.Prefix = prefix + "/"
		}
		return t, nil
	}
	return TierSettings{}, fmt.Errorf("must be s3://BUCKET/PREFIX, with a prefix of up to %d bytes, or file:///DIRECTORY; a server's address goes in klamm.tier.endpoint", maxTierPrefixBytes)
}

func checkTierURL(text string) error {
	_, err := parseTierURL(text)
	return err
}

func checkEndpoint(text string) error {
	if u, err := url.Parse(text); text != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil) {
		return errors.New("must be http://HOST:PORT or https://HOST:PORT")
	}
	return nil
}

// setTier holds the topic to what tiering allows, since a broker's defaults may
// have changed after the topic was checked.
func (t *Topic) setTier(r reader) {
	t.Tier = TopicTier{
		Enabled:             r.bool(tierEnableKey),
		CopyDisabled:        r.bool("remote.log.copy.disable"),
		DeleteOnDisable:     r.bool("remote.log.delete.on.disable"),
		LocalRetention:      min(r.millis("local.retention.ms"), t.Retention),
		LocalRetentionBytes: r.int64("local.retention.bytes"),
	}
	if local := t.Tier.LocalRetentionBytes; local == asTotal || t.RetentionBytes >= 0 && (local < 0 || local > t.RetentionBytes) {
		t.Tier.LocalRetentionBytes = t.RetentionBytes
	}
	t.Compact = t.Compact && !t.Tier.Enabled
}

// tierConflicts applies the rules for a tiered topic.
func tierConflicts(topic, broker reader) []conflict {
	if !topic.bool(tierEnableKey) {
		return nil
	}
	var found []conflict
	add := func(format string, args ...any) {
		found = append(found, conflict{reason: fmt.Sprintf(format, args...)})
	}
	if broker(tierURLKey) == "" {
		add("%s needs a tier; set %s on every broker and controller", tierEnableKey, tierURLKey)
	}
	if policy := topic("cleanup.policy"); policy != "" && policy != "delete" {
		add("a compacted topic cannot be tiered; with %s, cleanup.policy must be delete or empty", tierEnableKey)
	}
	for _, name := range [...]string{"retention.bytes", "retention.ms"} {
		switch local, total := topic.int64("local."+name), topic.int64(name); {
		case local == asTotal || local == total:
		case total >= 0 && (local < 0 || local > total):
			add("local.%[1]s (%[2]d) must not keep more than %[1]s (%[3]d)", name, local, total)
		case topic.bool("remote.log.copy.disable"):
			add("with remote.log.copy.disable nothing new leaves the disk, so local.%[1]s (%[2]d) must be -2 or equal %[1]s (%[3]d)", name, local, total)
		}
	}
	return found
}

// IsTiered is Topic(overrides).Tier.Enabled, at next to no cost if the key is not set.
func (s *Settings) IsTiered(overrides map[string]string) bool {
	return overrides[tierEnableKey] != "" && s.Topic(overrides).Tier.Enabled
}

// ValidateTiering checks what Validate cannot see: whether a topic is internal, and
// the overrides that it had before, which are nil for a new one.
func (s *Settings) ValidateTiering(internal bool, before, after map[string]string) error {
	switch next := s.Topic(after).Tier; {
	case next.Enabled && internal:
		return kafkaerr.New(kerr.InvalidConfig, "an internal topic cannot be tiered")
	case !next.Enabled && !next.DeleteOnDisable && s.Topic(before).Tier.Enabled:
		return kafkaerr.New(kerr.InvalidConfig, "turning %s off deletes the records in the tier; to agree to that, set remote.log.delete.on.disable=true with it, "+
			"or to keep them and only stop uploads, set remote.log.copy.disable=true instead", tierEnableKey)
	}
	return nil
}

func (l *loader) checkTier(dataDirs []string) {
	if l.anyFailed(tierURLKey) {
		return
	}
	tier, _ := parseTierURL(l.text(tierURLKey))
	switch enable := l.values[tierSystemKey]; {
	case enable == "true" && tier.URL == "":
		l.reject(tierSystemKey, "Klamm needs no plugin for this, but a place; set %s to s3://BUCKET/PREFIX or file:///DIRECTORY", tierURLKey)
	case enable == "false" && tier.URL != "":
		l.reject(tierSystemKey, "%s turns tiered storage on; remove one of the two", tierURLKey)
	}
	for _, dataDir := range dataDirs {
		if tier.Dir != "" && dataDir != "" && IsInside(tier.Dir, dataDir) {
			l.reject(tierURLKey, "the tier is inside the data directory, %s; give it a directory of its own", dataDir)
		}
	}
	for _, name := range [...]string{"klamm.tier.endpoint", "klamm.tier.region", "klamm.tier.path.style"} {
		if l.values[name] != "" && tier.Bucket == "" {
			l.notef("%s has no effect unless %s starts with s3://", name, tierURLKey)
		}
	}
}
