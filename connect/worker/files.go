package worker

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/klamm-io/klamm/connect/internal/rest"
	"github.com/klamm-io/klamm/internal/config"
)

// ReadConfig reads a worker's properties file, and a file for each connector as ReadConnector does.
func ReadConfig(workerFile string, connectorFiles ...string) (c Config, err error) {
	if c.Properties, err = config.ReadProperties(workerFile); err != nil {
		return Config{}, err
	}
	if c.Properties["connector.class"] != "" || strings.EqualFold(filepath.Ext(workerFile), ".json") {
		return Config{}, fmt.Errorf("%s looks like a connector's file; name the worker's properties first", workerFile)
	}
	if c.Properties["clusters"] != "" {
		return Config{}, fmt.Errorf("%s looks like MirrorMaker's own file; run a worker on the target cluster, with a MirrorSourceConnector for each source", workerFile)
	}
	c.InitialStates = map[string]string{}
	files := map[string]string{}
	for _, file := range connectorFiles {
		connector, state, err := ReadConnector(file)
		if err != nil {
			return Config{}, err
		}
		name := connector["name"]
		if name == "" {
			return Config{}, fmt.Errorf("%s: the connector has no name; set name", file)
		} else if other, taken := files[name]; taken {
			return Config{}, fmt.Errorf("%s and %s both describe the connector %q", other, file, name)
		}
		files[name], c.InitialStates[name], c.Connectors = file, state, append(c.Connectors, connector)
	}
	return c, nil
}

// ReadConnector reads a connector's settings from a file of at most 1 MiB: properties, a JSON object of
// settings, or the JSON of a request to create it, whose initial_state is returned too.
func ReadConnector(path string) (settings map[string]string, initialState string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, "", err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(encoding.Nop.NewDecoder())), rest.MaxBodyBytes+1))
	if err != nil {
		return nil, "", err
	}
	if len(text) > rest.MaxBodyBytes {
		return nil, "", fmt.Errorf("%s is larger than the limit of %d bytes", path, rest.MaxBodyBytes)
	}
	if strings.EqualFold(filepath.Ext(path), ".json") || bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		if settings, initialState, err = rest.ParseConnector(text); err != nil {
			err = fmt.Errorf("%s: %w", path, err)
		}
		return settings, initialState, err
	}
	if info, err := file.Stat(); err == nil && !info.Mode().IsRegular() {
		return nil, "", fmt.Errorf("%s is not a regular file, so it must hold JSON", path)
	}
	settings, err = config.ReadProperties(path)
	return settings, "", err
}
