package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// LooksSecret reports whether the name of a key suggests that its value is a secret.
func LooksSecret(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc([]string{"password", "secret", "jaas", "token", "authorization", "keystore.key", "headers"},
		func(word string) bool { return strings.Contains(name, word) })
}

// ReadProperties returns the entries of any properties file. Of two with one key, the later counts.
func ReadProperties(path string) (map[string]string, error) {
	return readProperties(path, nil, func(name string) bool { return !LooksSecret(name) })
}

// ReadPasswords is ReadProperties for a file whose values are all secrets.
func ReadPasswords(path string) (map[string]string, error) {
	return readProperties(path, nil, func(string) bool { return false })
}

// readProperties puts each entry to check, which may be nil. It looks for pitfalls only
// in the entries that are vetted, since their messages quote the value.
func readProperties(path string, check func(name, value string) error, vetted func(name string) bool) (map[string]string, error) {
	lines, err := readLines(path)
	if err != nil {
		return nil, err
	}
	entries := map[string]string{}
	var faults []string
	for _, line := range lines {
		name, value, err := line.split()
		if err == nil && check != nil {
			err = check(name, value)
		}
		if err == nil && vetted(name) {
			err = line.pitfall()
		}
		if err != nil {
			faults = append(faults, fmt.Sprintf("%s:%d: %v", path, line.number, err))
		}
		entries[name] = value
	}
	if len(faults) > 0 {
		return nil, errors.New(strings.Join(abridge(faults), "\n"))
	}
	return entries, nil
}

// ReadJAASSection returns the entries of one section of a JAAS file: that at path,
// or else the one that jvmOptions names, as KAFKA_OPTS would. With neither there are none.
func ReadJAASSection(path, jvmOptions, section string) (entries []JAAS, err error) {
	if matches := jaasFileOption.FindAllStringSubmatch(jvmOptions, -1); path == "" && len(matches) > 0 {
		path = matches[len(matches)-1][1]
	}
	if path == "" {
		return nil, nil
	}
	file, err := readJAASSections(path)
	if err != nil {
		return nil, fmt.Errorf("JAAS file %s: %w", path, err)
	}
	for _, entry := range file[section] {
		entries = append(entries, entry.JAAS)
	}
	return entries, nil
}
