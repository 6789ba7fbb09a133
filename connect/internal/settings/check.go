package settings

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/connect"
)

// Check returns cfg with defaults filled in and choices spelled as declared, and the faults of its
// declared settings. No fault quotes the value of a password, or of a key for which secret is true.
func Check(declared []connect.Setting, cfg connect.Config, secret func(name string) bool) (connect.Config, []*connect.SettingError) {
	out := make(connect.Config, len(cfg)+len(declared))
	maps.Copy(out, cfg)
	var faults []*connect.SettingError
	for _, s := range declared {
		value, set := cfg[s.Name]
		blank := strings.TrimSpace(value) == ""
		scalar := s.Kind == connect.KindInt || s.Kind == connect.KindLong || s.Kind == connect.KindBool || len(s.Choices) > 0 && s.Kind != connect.KindList
		if !set || blank && scalar {
			value, blank = s.Default, s.Default == ""
		}
		var err error
		switch {
		case !blank:
			value, err = checkValue(s, value, s.Kind == connect.KindPassword || secret(s.Name))
		case s.Required:
			err = fmt.Errorf("Missing required configuration %q which has no default value.", s.Name) //nolint:staticcheck,revive // Tools match Kafka's text.
		}
		if err != nil {
			faults = append(faults, &connect.SettingError{Name: s.Name, Err: err})
		}
		if set || value != "" {
			out[s.Name] = value
		}
	}
	return out, faults
}

func checkValue(s connect.Setting, value string, secret bool) (string, error) {
	if s.Kind != connect.KindPassword {
		value = strings.TrimSpace(value)
	}
	if err := checkKind(s.Kind, value); err != nil {
		return value, err
	}
	if len(s.Choices) > 0 {
		items := []string{value}
		if s.Kind == connect.KindList {
			items = connect.Config{"": value}.List("")
		}
		for i, item := range items {
			at := slices.IndexFunc(s.Choices, func(choice string) bool { return strings.EqualFold(choice, item) })
			if at < 0 {
				return value, fmt.Errorf("must be one of: %s", strings.Join(s.Choices, ", "))
			}
			items[i] = s.Choices[at]
		}
		value = strings.Join(items, ",")
	}
	if s.Check == nil || value == "" {
		return value, nil
	}
	err := s.Check(value)
	if err != nil && secret {
		err = ErrSecretInvalid
	}
	return value, err
}

// ErrSecretInvalid stands in for a fault that might quote a part of a secret.
var ErrSecretInvalid = errors.New("is not valid; the reason is left out, since it could show a secret")

func checkKind(kind connect.Kind, value string) error {
	switch kind {
	case connect.KindInt:
		if _, err := strconv.ParseInt(value, 10, 32); err != nil {
			return errors.New("must be a whole number of 32 bits")
		}
	case connect.KindLong:
		if _, err := strconv.ParseInt(value, 10, 64); err != nil {
			return errors.New("must be a whole number of 64 bits")
		}
	case connect.KindBool:
		if !strings.EqualFold(value, "true") && !strings.EqualFold(value, "false") {
			return errors.New("must be true or false")
		}
	default:
	}
	return nil
}

// AtLeast returns the Check of a number.
func AtLeast(least int64) func(string) error {
	return func(value string) error {
		if n, err := strconv.ParseInt(value, 10, 64); err != nil || n < least {
			return fmt.Errorf("must be at least %d", least)
		}
		return nil
	}
}

// CheckCount is the Check of a topic's partitions or replicas.
func CheckCount(most int64) func(string) error {
	return func(value string) error {
		if n, err := strconv.ParseInt(value, 10, 64); err != nil || n != -1 && (n < 1 || n > most) {
			return fmt.Errorf("must be from 1 to %d, or -1 for the broker's default", most)
		}
		return nil
	}
}

// CheckTopic is the Check of a topic's name.
func CheckTopic(name string) error {
	const legal = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	if name == "" || name == "." || name == ".." || len(name) > 249 || strings.Trim(name, legal) != "" {
		return errors.New("a topic's name has 1 to 249 ASCII letters, digits, dots, underscores and hyphens")
	}
	return nil
}

// join makes one error of faults, or nil.
func join(faults []*connect.SettingError) error {
	all := make([]error, len(faults))
	for i, fault := range faults {
		all[i] = fault
	}
	return errors.Join(all...)
}

// Fault returns a fault in a setting.
func Fault(name, format string, args ...any) *connect.SettingError {
	return &connect.SettingError{Name: name, Err: fmt.Errorf(format, args...)}
}
