// Package vet has the checks of settings that the built-in connectors share.
package vet

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/connect"
)

// Fault returns a *connect.SettingError.
func Fault(setting, format string, args ...any) error {
	return &connect.SettingError{Name: setting, Err: fmt.Errorf(format, args...)}
}

// AtLeast returns the Check of a number that has no upper limit.
func AtLeast(least int64) func(string) error {
	return func(value string) error {
		if n, err := parse(value); err != nil || n < least {
			return fmt.Errorf("must be at least %d", least)
		}
		return nil
	}
}

// Between returns the Check of a number from least to most inclusive.
func Between(least, most int64) func(string) error {
	return func(value string) error {
		if n, err := parse(value); err != nil || n < least || n > most {
			return fmt.Errorf("must be from %d to %d", least, most)
		}
		return nil
	}
}

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)

// Topic is the Check of a topic's name.
func Topic(value string) error {
	if !topicName.MatchString(value) || len(value) > 249 || value == "." || value == ".." {
		return errors.New(`must make a topic's name: up to 249 ASCII letters, digits, dots, hyphens and underscores, and not "." or ".."`)
	}
	return nil
}

func parse(value string) (int64, error) { return strconv.ParseInt(strings.TrimSpace(value), 10, 64) }
