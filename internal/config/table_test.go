package config

import (
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestDefaultsPassTheirOwnRules(t *testing.T) {
	for _, set := range []*keySet{topicKeys(), brokerKeys()} {
		for _, name := range set.names {
			k := set.must(name)
			if k.doc == "" {
				t.Errorf("%s has no description", name)
			}
			if k.def == unset {
				continue
			}
			if value, err := k.parse(k.def); err != nil || value != k.def {
				t.Errorf("%s: default %q reads as %q, %v", name, k.def, value, err)
			}
		}
	}
}

func TestTopicDefaultsAgreeWithTheirParents(t *testing.T) {
	for _, name := range topicKeys().names {
		k := topicKeys().must(name)
		if value, ok := (layers{}).lookupTopic(k, nil); ok && value != k.def {
			t.Errorf("%s defaults to %s but inherits %s", name, k.def, value)
		}
	}
}

// otherValue returns a valid value that is not the key's default, if it can.
func otherValue(k *key) (string, bool) {
	candidates := append([]string{"true", "false"}, k.choices...)
	if n, err := strconv.ParseInt(k.def, 10, 64); err == nil && n > 0 {
		candidates = append(candidates, strconv.FormatInt(n/2, 10), strconv.FormatInt(n+1, 10))
	}
	if k.def == maxLong || k.def == "-2" {
		candidates = []string{"5"}
	}
	candidates = append(candidates, "999999999", "5", "4", "0.25", "127.0.0.1:5", "PLAINTEXT://example:5", "*", "range", "classic", "TLSv1.3", "TLS_AES_128_GCM_SHA256", rackAwareSelector, "https://example/", "", standardAuthorizer, "User:a", "s3://bucket")
	for _, candidate := range candidates {
		if value, err := k.parse(candidate); err == nil && value != k.def {
			return value, true
		}
	}
	return "", false
}

// The reference and the notices promise that a key takes effect exactly when its
// status says so.
func TestOnlyHonouredKeysReachTheStructs(t *testing.T) {
	// These are held to what this node is, and tested with Load's faults.
	identity := map[string]bool{
		"process.roles": true, "controller.quorum.voters": true, "inter.broker.listener.name": true,
		"metadata.log.dir": true, "controller.listener.names": true, "listener.security.protocol.map": true,
	}
	// These have tests of their own.
	identity[jaasKey], identity[jaasFileKey], identity[seedsKey] = true, true, true
	// These count only beside other keys.
	identity["ssl.protocol"], identity["security.inter.broker.protocol"] = true, true
	identity[tierSystemKey], identity["cordoned.log.dirs"] = true, true
	identity[ReplicaGoalKey], identity["klamm.audit.on.failure"] = true, true
	for _, k := range slices.Concat(groupKeys().areas[0].keys, groupKeys().areas[1].keys, groupKeys().areas[2].keys) {
		floor, ceiling := groupLimits(k.name)
		for _, limit := range []*key{floor, ceiling} {
			if limit != nil {
				identity[limit.name] = true
			}
		}
	}
	roomy := []string{"group.consumer.min.session.timeout.ms=1", "group.consumer.min.heartbeat.interval.ms=1"}
	roomy = append(roomy, "group.streams.min.session.timeout.ms=1", "group.streams.min.heartbeat.interval.ms=1", "group.streams.max.standby.replicas="+maxInt)
	roomy = append(roomy, "group.share.min.session.timeout.ms=1", "group.share.min.heartbeat.interval.ms=1")
	// A mechanism's keys, and those for dialling controllers, count only where they are in use.
	inUse := []string{"sasl.enabled.mechanisms=GSSAPI,OAUTHBEARER", "controller.listener.names=C"}
	roomy = append(roomy, inUse...)
	base := resolve(t, Dynamic{}, inUse...)
	check := func(k *key, changed func(value string) bool) {
		value, ok := otherValue(k)
		if identity[k.name] || (!ok && k.status != StatusHonoured) {
			return
		}
		if got, want := ok && changed(value), k.status == StatusHonoured; got != want {
			t.Errorf("%s=%s is %s, but changes the settings: %t", k.name, value, k.status, got)
		}
	}
	for _, name := range brokerKeys().names {
		check(brokerKeys().must(name), func(value string) bool {
			s := resolve(t, Dynamic{}, append(slices.Clone(roomy), name+"="+value)...)
			return !reflect.DeepEqual(s.Broker(), base.Broker()) || !reflect.DeepEqual(s.Topic(nil), base.Topic(nil)) ||
				!reflect.DeepEqual(s.Group(nil), base.Group(nil))
		})
	}
	for _, name := range topicKeys().names {
		check(topicKeys().must(name), func(value string) bool {
			return !reflect.DeepEqual(base.Topic(map[string]string{name: value}), base.Topic(nil))
		})
	}
}

func TestValuesAreReportedAsKafkaWritesThem(t *testing.T) {
	for _, c := range []struct {
		kind      kmsg.ConfigType
		raw, want string
	}{
		{kmsg.ConfigTypeBoolean, " TRUE ", "true"},
		{kmsg.ConfigTypeLong, "+007", "7"},
		{kmsg.ConfigTypeList, "b , a,b", "b,a"},
		{kmsg.ConfigTypeDouble, "1", "1.0"},
		{kmsg.ConfigTypeDouble, ".010", "0.01"},
		{kmsg.ConfigTypeDouble, "0.0001", "1.0E-4"},
		{kmsg.ConfigTypeDouble, "12500000", "1.25E7"},
	} {
		k := longKey("k", unset, "")
		k.kind = c.kind
		if got, err := k.parse(c.raw); got != c.want || err != nil {
			t.Errorf("%s %q = %q, %v; want %q", c.kind, c.raw, got, err, c.want)
		}
	}
}
