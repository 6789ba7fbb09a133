package cli

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/internal/admin"
)

// quotaEntity is whom a quota is for, by the kind of name. A nil name is the kind's default.
type quotaEntity map[string]*string

func quotaKinds() []string { return []string{"user", "client-id", "ip"} }

// parseQuotaEntity reads words such as user=alice and default-client-id.
func parseQuotaEntity(words []string) (quotaEntity, error) {
	entity := quotaEntity{}
	for _, word := range words {
		kind, name, _ := strings.Cut(word, "=")
		value := unlessEmpty(name)
		defaulted, isDefault := strings.CutPrefix(word, "default-")
		if isDefault {
			kind, value = defaulted, nil
		}
		if !slices.Contains(quotaKinds(), kind) || value == nil && !isDefault {
			return nil, usagef("%q is none of user=NAME, client-id=NAME, ip=ADDRESS, default-user, default-client-id and default-ip", word)
		}
		if _, repeated := entity[kind]; repeated {
			return nil, usagef("name only one %s", kind)
		}
		entity[kind] = value
	}
	if _, byIP := entity["ip"]; byIP && len(entity) > 1 {
		return nil, usagef("a quota for an IP address cannot also name a user or a client id")
	}
	return entity, nil
}

func (e quotaEntity) String() string {
	var words []string
	for _, kind := range quotaKinds() {
		if name, has := e[kind]; name != nil {
			words = append(words, kind+"="+admin.ShellWord(*name))
		} else if has {
			words = append(words, "default-"+kind)
		}
	}
	return strings.Join(words, " ")
}

func (e quotaEntity) components() (components kadm.ClientQuotaEntity) {
	for _, kind := range quotaKinds() {
		if name, has := e[kind]; has {
			components = append(components, kadm.ClientQuotaEntityComponent{Type: kind, Name: name})
		}
	}
	return components
}

// quotaLimit is one thing that a quota can limit.
type quotaLimit struct {
	flag, key, usage string
	bytes            bool
}

const connectionRateKey = "connection_creation_rate"

func quotaLimits() []quotaLimit {
	return []quotaLimit{
		{"produce", "producer_byte_rate", "`bytes` written a second, such as 1MB or 512KiB", true},
		{"consume", "consumer_byte_rate", "`bytes` read a second", true},
		{"request-time", "request_percentage", "`percent` of one thread's time spent on requests", false},
		{"mutations", "controller_mutation_rate", "`partitions` created or deleted a second", false},
		{"connections", connectionRateKey, "new `connections` a second, for an IP address", false},
	}
}

func (l quotaLimit) parse(text string) (float64, error) {
	if l.bytes {
		if rate, ok := parseBytesPerSecond(text); ok {
			return float64(rate), nil
		}
		return 0, usagef("--%s takes bytes a second, such as 1MB or 512KiB, not %q", l.flag, text)
	}
	value, err := strconv.ParseFloat(strings.TrimSuffix(text, l.unit()), 64)
	if err != nil || !(value > 0) || math.IsInf(value, 0) {
		return 0, usagef("--%s takes a number above zero, not %q", l.flag, text)
	}
	return value, nil
}

func (l quotaLimit) unit() string {
	if l.flag == "request-time" {
		return "%"
	}
	return "/s"
}

func (l quotaLimit) format(value float64) string {
	if l.bytes && value < math.MaxInt64 {
		return admin.Bytes(int64(value)) + l.unit()
	}
	return strconv.FormatFloat(value, 'f', -1, 64) + l.unit()
}
