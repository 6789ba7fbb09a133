package rest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// MaxBodyBytes bounds a request. A config has to fit into one record of the config topic.
const MaxBodyBytes = 1 << 20

// decode reads one JSON value. Its errors quote none of the text, which may hold secrets.
func decode[T any](text []byte, shape string) (value T, err error) {
	if !utf8.Valid(text) {
		return value, errors.New("the JSON is not UTF-8; save it as UTF-8")
	}
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	if trimmed := string(bytes.TrimSpace(text)); trimmed == "" || trimmed == "null" {
		return value, errors.New("there is no JSON; expected " + shape)
	}
	err = json.Unmarshal(text, &value)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		before := text[:min(max(syntax.Offset-1, 0), int64(len(text)))]
		return value, fmt.Errorf("the JSON is malformed at line %d, column %d; it takes straight double quotes, and no comments or trailing commas",
			bytes.Count(before, []byte("\n"))+1, len(before)-bytes.LastIndexByte(before, '\n'))
	} else if err != nil {
		return value, errors.New("expected " + shape)
	}
	return value, nil
}

// parsePatch takes numbers and booleans as they are written. A null stays nil.
func parsePatch(text []byte) (map[string]*string, error) {
	object, err := decode[map[string]json.RawMessage](text, "a JSON object of settings")
	if err != nil {
		return nil, err
	}
	patch := make(map[string]*string, len(object))
	for _, name := range slices.Sorted(maps.Keys(object)) {
		switch raw := object[name]; {
		case raw[0] == '{' && name == "config":
			return nil, errors.New(`config: send the settings themselves, without {"name": ..., "config": ...} around them`)
		case raw[0] == '{' || raw[0] == '[':
			return nil, fmt.Errorf("%s: a value must be a string, number or boolean; write a list as one string with commas", name)
		case raw[0] == 'n':
			patch[name] = nil
		case raw[0] == '"':
			patch[name] = new(string)
			if err := json.Unmarshal(raw, patch[name]); err != nil {
				return nil, err
			}
		default:
			patch[name] = new(string(raw))
		}
	}
	return patch, nil
}

// parseConfig refuses a null, as Kafka does.
func parseConfig(text []byte) (map[string]string, error) {
	patch, err := parsePatch(text)
	config := make(map[string]string, len(patch))
	for name, value := range patch {
		if value == nil {
			return nil, fmt.Errorf("%s: a value cannot be null; leave the setting out", name)
		}
		config[name] = *value
	}
	return config, err
}

// parseCreate reads {name, config, initial_state}, and puts the name into the config.
func parseCreate(text []byte) (config map[string]string, state string, err error) {
	request, err := decode[struct {
		Name   string          `json:"name"`
		Config json.RawMessage `json:"config"`
		State  string          `json:"initial_state"`
	}](text, `{"name": "...", "config": {...}}`)
	if err != nil {
		return nil, "", err
	}
	if request.Config == nil {
		return nil, "", errors.New(`config: it is missing; expected {"name": "...", "config": {...}}`)
	}
	if config, err = parseConfig(request.Config); err != nil {
		return nil, "", err
	}
	if state = strings.ToUpper(request.State); !slices.Contains([]string{"", "RUNNING", "PAUSED", "STOPPED"}, state) {
		return nil, "", errors.New("initial_state: must be RUNNING, PAUSED or STOPPED")
	}
	if name := strings.TrimSpace(request.Name); name != "" {
		err = setName(config, name)
	}
	return config, state, err
}

func setName(config map[string]string, name string) error {
	if given, ok := config["name"]; ok && given != name {
		return fmt.Errorf("name: the config has %q, but the connector is %q", given, name)
	}
	config["name"] = name
	return nil
}

// ParseConnector reads a JSON object of settings, or a request to create a connector.
func ParseConnector(text []byte) (config map[string]string, initialState string, err error) {
	object, err := decode[map[string]json.RawMessage](text, "one connector, as a JSON object")
	if err != nil {
		return nil, "", err
	}
	if !bytes.HasPrefix(object["config"], []byte("{")) {
		config, err = parseConfig(text)
		return config, "", err
	}
	for _, name := range slices.Sorted(maps.Keys(object)) {
		// The last two come with what GET /connectors/NAME returns.
		if !slices.Contains([]string{"name", "config", "initial_state", "tasks", "type"}, name) {
			return nil, "", fmt.Errorf(`%s: a setting belongs inside "config"`, name)
		}
	}
	return parseCreate(text)
}
