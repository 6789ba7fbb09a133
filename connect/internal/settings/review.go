package settings

import (
	"maps"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/config"
)

// openPrefixes are those of keys that others read.
var openPrefixes = []string{
	"klamm.rest.", "klamm.file.roots", "key.converter.", "value.converter.", "header.converter.", "config.providers.", "listeners.https.",
	"config.storage.", "offset.storage.", "status.storage.",
}

var javaPrefixes = []string{"plugin.", "metric.", "metrics.", "connect.protocol", "worker.sync.", "worker.unsync.", "inter.worker."}

// review returns a notice for each key that has no effect, and a fault for each that looks like a security key and is none.
func review(cfg connect.Config) (notices []string, faults []*connect.SettingError) {
	for _, name := range slices.Sorted(maps.Keys(cfg)) {
		under := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
		role, key := Internal, name
		for _, r := range []Role{Producer, Consumer, Admin} {
			if rest, ok := strings.CutPrefix(name, r.prefix()); ok {
				role, key = r, rest
			}
		}
		switch {
		case slices.ContainsFunc(workerKeys, func(s connect.Setting) bool { return s.Name == name }):
		case slices.ContainsFunc(openPrefixes, under), config.IsClientKey(key), role.tunes(key):
		case isSecurityKey(key):
			faults = append(faults, Fault(name, "is not a security key that the worker can honour"))
		case slices.ContainsFunc(javaPrefixes, under):
			notices = append(notices, name+" is ignored: it concerns only Kafka's Java worker")
		default:
			notices = append(notices, name+" is ignored: the worker has no such setting")
		}
	}
	return notices, faults
}

// distributedKeys begin the keys that only a worker with a group.id reads.
var distributedKeys = []string{
	"config.storage.", "status.storage.", "offset.storage.topic", "offset.storage.partitions", "offset.storage.replication.factor",
	"heartbeat.interval.ms", "rebalance.timeout.ms", "scheduled.rebalance.max.delay.ms",
}

// noteIdle returns a notice for each of the given keys that the worker knows, but that its other settings leave without effect.
func (w *Worker) noteIdle(given map[string]string) (notices []string) {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if why := w.whyIdle(name); why != "" {
			notices = append(notices, name+" is ignored: "+why)
		}
	}
	return notices
}

func (w *Worker) whyIdle(name string) string {
	under := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	ofProvider := func(provider string) bool { return under("config.providers." + provider + ".") }
	switch {
	case w.GroupID == "" && slices.ContainsFunc(distributedKeys, under):
		return "it is for a distributed worker, which has a group.id"
	case w.GroupID != "" && name == "offset.storage.file.filename":
		return "a worker with a group.id keeps offsets in offset.storage.topic"
	case name == "config.storage.partitions":
		return "only one partition keeps configs in order"
	case name == "config.storage.cleanup.policy", name == "offset.storage.cleanup.policy", name == "status.storage.cleanup.policy":
		return "the worker's topics are always compacted"
	case name == allowlistKey && w.policy != "Allowlist":
		return policyKey + " is not Allowlist"
	case under("config.providers.") && !slices.ContainsFunc(w.Raw.List("config.providers"), ofProvider):
		return "config.providers does not list its provider"
	}
	return ""
}

func isSecurityKey(name string) bool {
	return strings.HasPrefix(name, "ssl.") || strings.HasPrefix(name, "sasl.") || strings.HasPrefix(name, "security.") || strings.HasPrefix(name, "klamm.kerberos.")
}
