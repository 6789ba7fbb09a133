package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

var errNotExpanded = errors.New("${...} is not expanded; write the value itself, or pass it in a KAFKA_ variable")

// assignment is one mention of a key, or a fault found in its place.
type assignment struct {
	key    *key // Nil if the key is unknown or unreadable.
	raw    string
	origin string
	// fault is what the source already knows to be wrong.
	fault error
}

func (l *loader) assign(a assignment) {
	if a.key != nil {
		l.latest[a.key.name] = len(l.assignments)
	}
	l.assignments = append(l.assignments, a)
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
