package connect

import (
	"strconv"
	"strings"
	"time"
)

// Config is the settings of a connector, task or transform. When a plugin gets one, its
// secrets are resolved, its defaults filled in, and each declared Setting has passed its
// checks. So the methods return no error, and give the zero value for a key that is not set.
type Config map[string]string

// Int returns a KindInt or KindLong.
func (c Config) Int(name string) int64 {
	n, _ := strconv.ParseInt(strings.TrimSpace(c[name]), 10, 64)
	return n
}

// Millis returns a number of milliseconds.
func (c Config) Millis(name string) time.Duration {
	const most = int64(1<<63-1) / int64(time.Millisecond)
	return time.Duration(min(max(c.Int(name), -most), most)) * time.Millisecond
}

// Bool returns a KindBool.
func (c Config) Bool(name string) bool { return strings.EqualFold(strings.TrimSpace(c[name]), "true") }

// List returns the items of a KindList.
func (c Config) List(name string) (items []string) {
	for item := range strings.SplitSeq(c[name], ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// Under returns the keys that have a prefix, without it.
func (c Config) Under(prefix string) Config {
	sub := Config{}
	for name, value := range c {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			sub[rest] = value
		}
	}
	return sub
}

// Kind is the type of a setting, by its name in Kafka.
type Kind string

// The kinds. The zero Kind is KindString.
const (
	KindString Kind = "STRING"
	KindInt    Kind = "INT"
	KindLong   Kind = "LONG"
	KindBool   Kind = "BOOLEAN"
	KindList   Kind = "LIST"
	// KindPassword is a string that the worker keeps out of errors, logs and validation results.
	KindPassword Kind = "PASSWORD"
)

// Setting declares one key of a Config.
type Setting struct {
	Name string
	Kind Kind
	// Default is empty if there is none.
	Default  string
	Required bool
	// Choices, if any, are the values of a string or the items of a list. Case does not matter, and a plugin gets them as they are spelled here.
	Choices []string
	// Check, if set, sees a value that is not empty and has the right kind.
	Check func(value string) error
	Doc   string
}

// SettingError is a fault in one setting. A plugin joins several with errors.Join.
type SettingError struct {
	Name string
	Err  error
}

// Error returns the setting's name and the text of Err.
func (e *SettingError) Error() string { return e.Name + ": " + e.Err.Error() }

// Unwrap returns Err.
func (e *SettingError) Unwrap() error { return e.Err }
