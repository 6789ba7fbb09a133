package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

func (l *loader) notef(format string, args ...any) {
	l.notices = append(l.notices, fmt.Sprintf(format, args...))
}

// noteIdleKeys tells of the keys that are set but will not do what they say.
func (l *loader) noteIdleKeys() {
	var notices, foreign, shared []string
	for _, name := range slices.Sorted(maps.Keys(l.values)) {
		switch base := listenerBase(name); {
		case findBrokerKey(name).status != StatusIgnored:
		case base != nil && base.status == StatusHonoured:
			shared = append(shared, clip(name))
		default:
			foreign = append(foreign, clip(name))
		}
	}
	if len(foreign) > 0 {
		notices = append(notices, "ignoring keys that apply only to Apache Kafka and its JVM: "+strings.Join(foreign, ", "))
	}
	if len(shared) > 0 {
		notices = append(notices, "ignoring keys that cannot differ by listener; set them without the prefix: "+strings.Join(shared, ", "))
	}

	for _, family := range append([][]string{{"log.dirs", "log.dir"}}, unitFamilies()...) {
		winner := l.firstSet(family...)
		for _, name := range family {
			if _, set := l.values[name]; set && name != winner {
				notices = append(notices, fmt.Sprintf("%s: %s is overruled by %s", l.assignments[l.latest[name]].origin, name, winner))
			}
		}
	}
	if l.text("controller.quorum.voters") != "" && l.text("controller.quorum.bootstrap.servers") != "" {
		notices = append(notices, "controller.quorum.bootstrap.servers is overruled by controller.quorum.voters")
	}
	if queued := mustInt(l.text("queued.max.request.bytes")); queued > 0 && queued < mustInt(l.text("socket.request.max.bytes")) {
		notices = append(notices, "queued.max.request.bytes is raised to socket.request.max.bytes, so that the largest request fits")
	}
	if l.text("authorizer.class.name") == "" && l.text("super.users") != "" {
		notices = append(notices, "super.users has no effect: without authorizer.class.name, everyone may do everything")
	}
	l.notices = append(notices, l.notices...)
}
