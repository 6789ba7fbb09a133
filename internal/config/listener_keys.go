package config

import (
	"maps"
	"slices"
	"strings"
)

// listenerReader reads keys as one listener sees them. The narrowest form wins in
// whichever layer it is: listener.name.LISTENER.MECHANISM.KEY, then
// listener.name.LISTENER.KEY, then KEY. mechanism may be empty.
func (ls layers) listenerReader(listener, mechanism string) reader {
	prefixes := []string{listenerPrefix + strings.ToLower(listener) + "."}
	if mechanism != "" {
		prefixes = []string{prefixes[0] + strings.ToLower(mechanism) + ".", prefixes[0]}
	}
	plain := ls.brokerReader()
	return func(name string) string {
		for _, prefix := range prefixes {
			if value, ok := ls.lookup(&key{name: prefix + name, def: unset}); ok {
				return value
			}
		}
		return plain(name)
	}
}

// checkListenerKeys finds the prefixed keys that no listener reads. One that is
// plainly meant for a listener is a fault, since that would be left without its guard.
func (l *loader) checkListenerKeys(listeners []Listener) {
	if len(l.faults) > 0 {
		return
	}
	names := splitList(l.text("controller.listener.names"))
	for _, listener := range listeners {
		names = append(names, listener.Name)
	}
	loosely := strings.NewReplacer("_", ".", "-", ".").Replace
	for _, name := range slices.Sorted(maps.Keys(l.values)) {
		base := listenerBase(name)
		if base == nil || !base.perListener || base.status != StatusHonoured {
			continue
		}
		read := spellings(base.name, names)
		meant := slices.IndexFunc(read, func(s string) bool { return strings.EqualFold(loosely(s), loosely(name)) })
		switch {
		case slices.Contains(read, name):
		case meant >= 0:
			l.reject(name, "would have no effect; write %s (in a variable, _ is written __ and - is written ___)", read[meant])
		default:
			l.notef("%s: %s has no effect, as its prefix names no listener of this node, or no mechanism that takes the key", l.assignments[l.latest[name]].origin, clip(name))
		}
	}
}

// spellings returns each prefixed form in which these listeners read a key.
func spellings(name string, listeners []string) (all []string) {
	ofMechanism := name == "connections.max.reauth.ms" || strings.HasPrefix(name, "klamm.kerberos.") ||
		strings.HasPrefix(name, "sasl.") && name != "sasl.enabled.mechanisms" && name != "sasl.server.max.receive.size"
	for _, listener := range listeners {
		prefix := listenerPrefix + strings.ToLower(listener) + "."
		if all = append(all, prefix+name); ofMechanism {
			for _, mechanism := range mechanisms {
				all = append(all, prefix+strings.ToLower(mechanism)+"."+name)
			}
		}
	}
	return all
}
