package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// JAAS is one entry of a JAAS configuration. It is zero if none is set.
type JAAS struct {
	// Module is the login module's class name.
	Module  string
	Options map[string]string
}

// String leaves out the options, which hold passwords.
func (j JAAS) String() string { return j.Module }

// jaasEntry is an entry with the text that it was read from.
type jaasEntry struct {
	JAAS
	text string
}

// jaasFile maps the name of each section to its entries.
type jaasFile map[string][]jaasEntry

var (
	controlFlags = []string{"required", "requisite", "sufficient", "optional"}
	// placeholder is what Java or a config provider would replace. Taken as it
	// stands, it would be a password that anyone can guess.
	placeholder = regexp.MustCompile(`\$\{[^}]+\}`)
)

func checkJAAS(text string) error {
	_, err := parseJAAS(text)
	return err
}

// parseJAAS reads the value of sasl.jaas.config. Its errors repeat none of the
// text, since after a lost quote any word may be a password.
func parseJAAS(text string) (JAAS, error) {
	s := &jaasScanner{text: text}
	if s.next(); s.kind == jaasEnd {
		return JAAS{}, nil
	}
	entry, err := s.entry()
	if err == nil && s.kind != jaasEnd {
		err = s.expected("nothing more: the value takes one login module")
	}
	if err != nil {
		return JAAS{}, err
	}
	return entry.JAAS, nil
}

// parseJAASFile reads sections of the form NAME { ENTRY... };
func parseJAASFile(text string) (jaasFile, error) {
	file := jaasFile{}
	s := &jaasScanner{text: text}
	for s.next(); s.kind != jaasEnd; {
		name, ok := s.takeText()
		if _, repeated := file[name]; !ok || repeated {
			return nil, s.expected("the name of a new section")
		}
		if !s.take('{') {
			return nil, s.expected("{")
		}
		file[name] = nil
		for !s.take('}') {
			entry, err := s.entry()
			if err != nil {
				return nil, err
			}
			file[name] = append(file[name], entry)
		}
		if !s.take(';') {
			return nil, s.expected("; after }")
		}
	}
	return file, nil
}

// entry reads MODULE FLAG NAME=VALUE... ;
func (s *jaasScanner) entry() (jaasEntry, error) {
	start := s.start
	module, ok := s.takeText()
	if !ok {
		return jaasEntry{}, s.expected("a login module")
	}
	if s.kind != jaasText || !slices.Contains(controlFlags, strings.ToLower(s.value)) {
		return jaasEntry{}, s.expected("required, requisite, sufficient or optional")
	}
	s.next()
	options := map[string]string{}
	for s.kind != ';' {
		name, ok := s.takeText()
		if !ok {
			return jaasEntry{}, s.expected("an option or the closing ;")
		}
		if !s.take('=') {
			return jaasEntry{}, s.expected("=")
		}
		if s.kind == jaasText && placeholder.MatchString(s.text[s.start:s.end]) {
			return jaasEntry{}, s.fault(errors.New("${...} is not expanded; write the value itself"))
		}
		if options[name], ok = s.takeText(); !ok {
			return jaasEntry{}, s.expected("a value, in quotes unless it is a plain word")
		}
	}
	text := s.text[start:s.end]
	s.next()
	return jaasEntry{JAAS{module, options}, text}, nil
}

func (s *jaasScanner) expected(what string) error {
	if s.kind == jaasUnclosed {
		return s.fault(errors.New("a quote or a comment is not closed"))
	}
	return s.fault(errors.New("expected " + what))
}

func (s *jaasScanner) fault(err error) error {
	before := s.text[:s.start]
	return fmt.Errorf("JAAS line %d, column %d: %w", strings.Count(before, "\n")+1, len(before)-strings.LastIndexByte(before, '\n'), err)
}
