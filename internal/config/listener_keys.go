package config

import "strings"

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
