package config

import (
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Status says what Klamm does with a key.
type Status string

// The statuses of a key.
const (
	// StatusHonoured keys take effect.
	StatusHonoured Status = "honoured"
	// StatusIgnored keys tune something that only Apache Kafka has, or narrow to one listener what all of them share.
	StatusIgnored Status = "ignored"
	// StatusRefused keys are an error at any value but their default.
	StatusRefused Status = "refused"
)

// reach says where a broker key may be set while the cluster runs.
type reach int

const (
	readOnly reach = iota
	anyScope
	nodeOnly
	clusterOnly
	// listenerOnly keys need a listener's prefix, and one node.
	listenerOnly
)

// Defaults that recur in the table.
const (
	unset   = "\x00" // No default; the empty string is a value.
	maxInt  = "2147483647"
	maxLong = "9223372036854775807"
)

// key is one row of the table.
type key struct {
	name string
	kind kmsg.ConfigType
	def  string
	doc  string

	// min and max bound a number, and are its type's limits unless narrowed.
	min, max int64
	// choices, if any, are the values of a string or the items of a list.
	choices  []string
	foldCase bool
	// gaps lets a list have empty items, which are dropped.
	gaps bool
	// check sees a value that passed the rules above; form describes what it
	// accepts.
	check func(value string) error
	form  string

	reach reach
	// perListener keys may be narrowed to one listener, or to one of its mechanisms.
	perListener bool
	// hidden keys are described only when set.
	hidden bool
	// parents are the broker keys that give a topic key its value, strongest
	// first.
	parents []string
	// unitMs converts a parent in minutes or hours; it is 0 for other keys.
	unitMs int64

	// These come from the key's area.
	status  Status
	refusal string
}

func numberKey(name string, kind kmsg.ConfigType, limit int64, def, doc string) key {
	return key{name: name, kind: kind, def: def, doc: doc, min: -limit - 1, max: limit}
}

func shortKey(name, def, doc string) key {
	return numberKey(name, kmsg.ConfigTypeShort, math.MaxInt16, def, doc)
}

func intKey(name, def, doc string) key {
	return numberKey(name, kmsg.ConfigTypeInt, math.MaxInt32, def, doc)
}

func longKey(name, def, doc string) key {
	return numberKey(name, kmsg.ConfigTypeLong, math.MaxInt64, def, doc)
}

func doubleKey(name, def, doc string) key {
	return numberKey(name, kmsg.ConfigTypeDouble, math.MaxInt64, def, doc)
}

func boolKey(name, def, doc string) key {
	return key{name: name, kind: kmsg.ConfigTypeBoolean, def: def, doc: doc}
}

func stringKey(name, def, doc string) key {
	return key{name: name, kind: kmsg.ConfigTypeString, def: def, doc: doc}
}

func listKey(name, def, doc string) key {
	return key{name: name, kind: kmsg.ConfigTypeList, def: def, doc: doc}
}

func classKey(name, def, doc string) key {
	return key{name: name, kind: kmsg.ConfigTypeClass, def: def, doc: doc}
}

func passwordKey(name, doc string) key {
	return key{name: name, kind: kmsg.ConfigTypePassword, def: unset, doc: doc}
}

func (k key) atLeast(lowest int64) key {
	k.min = lowest
	return k
}

func (k key) between(lowest, highest int64) key {
	k.min, k.max = lowest, highest
	return k
}

func (k key) oneOf(choices ...string) key {
	k.choices = choices
	return k
}

func (k key) anyCase() key {
	k.foldCase = true
	return k
}

func (k key) withGaps() key {
	k.gaps = true
	return k
}

func (k key) shaped(form string, check func(string) error) key {
	k.form, k.check = form, check
	return k
}

func (k key) dynamic(r reach) key {
	k.reach = r
	return k
}

func (k key) byListener() key {
	k.perListener = true
	return k
}

func (k key) unlisted() key {
	k.hidden = true
	return k
}

func (k key) inherits(parents ...string) key {
	k.parents = parents
	return k
}

func (k key) inUnitsOf(ms int64) key {
	k.unitMs = ms
	return k
}

// sensitive is true of unknown types too, since a plugin's key may hold anything.
func (k key) sensitive() bool {
	return k.kind == kmsg.ConfigTypePassword || k.kind == kmsg.ConfigTypeUnknown
}
