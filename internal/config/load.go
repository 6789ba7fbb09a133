package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// maxListed bounds the faults and notices shown for what is no properties file.
const maxListed = 50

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
	// These do not stop the start: newGroup brings them into line.
	for _, protocol := range [...]string{"share", "streams"} {
		for _, c := range (layers{static: l.values}).coordinatorConflicts(protocol) {
			l.notef("%s; %s groups get a value that is allowed instead", c.reason, protocol)
		}
	}
	l.noteIdleKeys()
	static.notices = abridge(l.notices)
	return static, nil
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

func abridge(lines []string) []string {
	if len(lines) <= maxListed {
		return lines
	}
	return append(lines[:maxListed:maxListed], fmt.Sprintf("and %d more", len(lines)-maxListed))
}
