package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// maxListed bounds the faults and notices shown for what is no properties file.
const maxListed = 50

var errNotExpanded = errors.New("${...} is not expanded; write the value itself, or pass it in a KAFKA_ variable")

// Sources says where a node's static settings come from, weakest first.
type Sources struct {
	// File is the path of a properties file, or empty for none.
	File string
	// Env has the form of os.Environ.
	Env []string
	// Overrides beat the rest, and later ones beat earlier ones.
	Overrides []Override
}

// Override is one setting from the command line.
type Override struct {
	Key, Value string
	// Origin names its source in messages, as in "--listen".
	Origin string
}

// Load reads and checks a node's static settings. Its error lists every fault,
// one a line, each with its key, value and origin.
func Load(sources Sources) (*Static, error) {
	l := &loader{latest: map[string]int{}, failed: map[string]bool{}, values: layer{}}
	if sources.File != "" {
		if err := l.readFile(sources.File); err != nil {
			return nil, err
		}
	}
	l.readEnv(sources.Env)
	l.readOverrides(sources.Overrides)
	l.readJVMOptions(sources.Env)
	l.noteJVMSecurity(sources.Env)
	l.parseAssignments()
	l.spreadJAASFile()

	static := &Static{values: l.values, origins: map[string]string{}}
	static.nodeID = l.resolveNodeID()
	static.logDirs, static.metadataDir = l.resolveDirs()
	l.checkTier(append([]string{static.metadataDir}, static.logDirs...))
	static.listeners = l.resolveListeners()
	static.interBroker = l.resolveInterBrokerListener(static.listeners)
	static.controllerListener = l.resolveControllerListener(static.listeners)
	l.checkListenerKeys(static.listeners)
	l.checkSecurity(static)
	l.checkQuorum(static.nodeID)
	l.checkControllerListeners(static.listeners)
	l.checkTimeouts()
	for _, c := range (layers{static: l.values}).conflicts(nil) {
		if !l.anyFailed(c.keys...) {
			l.reject(l.firstSet(c.keys...), "%s", c.reason)
		}
	}
	if len(l.faults) > 0 {
		return nil, errors.New(strings.Join(abridge(l.faults), "\n"))
	}

	for name := range l.values {
		static.origins[name] = l.assignments[l.latest[name]].origin
	}
	// Released versions started with any mix of these, so newGroup brings them into line instead.
	for _, protocol := range [...]string{"share", "streams"} {
		for _, c := range (layers{static: l.values}).coordinatorConflicts(protocol) {
			l.notef("%s; %s groups get a value that is allowed instead", c.reason, protocol)
		}
	}
	l.noteIdleKeys()
	static.notices = abridge(l.notices)
	return static, nil
}

// assignment is one mention of a key, or a fault found in its place.
type assignment struct {
	key    *key // Nil if the key is unknown or unreadable.
	raw    string
	origin string
	// fault is what the source already knows to be wrong.
	fault error
}

// loader gathers assignments from all sources before it judges any, since only
// the last for each key matters.
type loader struct {
	assignments []assignment
	latest      map[string]int // Index of each key's last assignment.

	values  layer
	failed  map[string]bool
	faults  []string
	notices []string
}

func (l *loader) assign(a assignment) {
	if a.key != nil {
		l.latest[a.key.name] = len(l.assignments)
	}
	l.assignments = append(l.assignments, a)
}

func (l *loader) notef(format string, args ...any) {
	l.notices = append(l.notices, fmt.Sprintf(format, args...))
}

func (l *loader) readFile(path string) error {
	lines, err := readLines(path)
	if err != nil {
		return err
	}
	if len(lines) == 0 {
		l.notef("%s has no settings", path)
	}
	// A secret that runs over several lines without backslashes reads as keys, which must not be quoted.
	afterSecret := false
	for _, line := range lines {
		origin := path + ":" + strconv.Itoa(line.number)
		name, value, err := line.split()
		if err != nil {
			l.assign(assignment{origin: origin, fault: err})
		} else if k := findBrokerKey(name); k != nil {
			a := assignment{key: k, raw: value, origin: origin}
			if afterSecret = k.sensitive(); !afterSecret {
				a.fault = line.pitfall()
			}
			l.assign(a)
		} else if afterSecret && !strings.Contains(name, ".") {
			l.notef("%s: ignoring a line that is no setting; if it continues the secret above it, end the lines before it with a backslash", origin)
		} else if meant := suggestBrokerKey(name); meant != "" {
			l.assign(assignment{origin: origin, fault: unknownKey(name, meant)})
		} else if hidden := hiddenKey(value); hidden != "" {
			l.assign(assignment{origin: origin, fault: fmt.Errorf("%s comes before %s and would be read as the key; remove it, or start a comment with #", clip(name), hidden)})
		} else {
			l.notef("%s: ignoring %v", origin, unknownKey(name, ""))
		}
	}
	return nil
}

// hiddenKey returns the key in the value of a line such as "export node.id=2"
// or "- node.id=2", or "".
func hiddenKey(value string) string {
	if name, _, found := strings.Cut(value, "="); found {
		if name = strings.TrimSpace(name); brokerKeys().byName[name] != nil {
			return name
		}
	}
	return ""
}

func (l *loader) readOverrides(overrides []Override) {
	for _, o := range overrides {
		a := assignment{key: findBrokerKey(o.Key), raw: o.Value, origin: o.Origin}
		if a.origin == "" {
			a.origin = "override"
		}
		if a.key == nil {
			a.fault = unknownKey(o.Key, suggestBrokerKey(o.Key))
		}
		l.assign(a)
	}
}

func (l *loader) parseAssignments() {
	for i, a := range l.assignments {
		switch {
		case a.key == nil:
			l.faults = append(l.faults, fmt.Sprintf("%s: %v", a.origin, a.fault))
		case l.latest[a.key.name] == i:
			if value, err := a.parse(); err != nil {
				l.failed[a.key.name] = true
				l.reject(a.key.name, "%v", err)
			} else {
				l.values[a.key.name] = value
			}
		}
	}
}

// parse is the key's own check, after those for slips of people who type values.
func (a assignment) parse() (string, error) {
	if a.fault != nil {
		return "", a.fault
	}
	text := strings.TrimSpace(a.raw)
	value, err := a.key.parse(text)
	// Any text passes as a path or a name, so a slip in one must be looked for.
	matters := err != nil || a.key.status == StatusHonoured
	switch {
	case a.key.sensitive():
		// Taken as it stands, it would be a secret that anyone can guess.
		if a.key.status == StatusHonoured && text != "" && placeholder.FindString(text) == text {
			return "", errNotExpanded
		}
	case isQuoted(text):
		return "", errors.New("the quotes would become part of the value; remove them")
	case matters && strings.Contains(text, "${"):
		return "", errNotExpanded
	case err == nil && matters && !isPrintable(value):
		return "", errors.New(`has a character that cannot be shown; if it comes from a backslash, write \\`)
	}
	return value, err
}

func isQuoted(text string) bool {
	runes := []rune(text)
	const quotes = "\"'`“”„‘’"
	return len(runes) >= 2 && strings.ContainsRune(quotes, runes[0]) && strings.ContainsRune(quotes, runes[len(runes)-1])
}

// reject records a fault in the value of a key.
func (l *loader) reject(name, format string, args ...any) {
	a := assignment{key: findBrokerKey(name), raw: l.text(name), origin: defaultOrigin}
	if i, ok := l.latest[name]; ok {
		a = l.assignments[i]
	}
	l.faults = append(l.faults, fmt.Sprintf("%s: %v", a.origin, a.key.fault(a.raw, fmt.Errorf(format, args...))))
}

// anyFailed keeps one bad value from causing more faults through its default.
func (l *loader) anyFailed(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return l.failed[name] })
}

// firstSet returns the first of names that has a value, or else the last.
func (l *loader) firstSet(names ...string) string {
	for _, name := range names {
		if _, ok := l.values[name]; ok {
			return name
		}
	}
	return names[len(names)-1]
}

func (l *loader) text(name string) string {
	value, _ := layers{static: l.values}.lookup(findBrokerKey(name))
	return value
}

func (l *loader) resolveNodeID() int32 {
	id := l.text("node.id")
	if alias := l.text("broker.id"); alias != "-1" {
		if _, both := l.values["node.id"]; both && alias != id {
			l.reject("broker.id", "is another name for node.id, which is %s; set only one", id)
		} else {
			id = alias
		}
	}
	return int32(mustInt(id)) //nolint:gosec // The key's type bounds it.
}

// noteIdleKeys tells of the keys that are set but will not do what they say.
func (l *loader) noteIdleKeys() {
	byStatus := map[Status][]string{}
	for _, name := range slices.Sorted(maps.Keys(l.values)) {
		status := findBrokerKey(name).status
		byStatus[status] = append(byStatus[status], clip(name))
	}
	var notices []string
	if names := byStatus[StatusIgnored]; len(names) > 0 {
		notices = append(notices, "ignoring keys that apply only to Apache Kafka and its JVM: "+strings.Join(names, ", "))
	}
	if names := byStatus[StatusNotBuilt]; len(names) > 0 {
		notices = append(notices, "these keys have no effect yet, as their features are not built: "+strings.Join(names, ", "))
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

func abridge(lines []string) []string {
	if len(lines) <= maxListed {
		return lines
	}
	return append(lines[:maxListed:maxListed], fmt.Sprintf("and %d more", len(lines)-maxListed))
}
