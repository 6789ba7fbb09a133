package herder

import (
	"context"
	"maps"
	"strings"
	"unicode/utf8"

	"github.com/klamm-io/klamm/connect/internal/herder/store"
)

// checkText refuses what JSON would not store as it is.
func checkText(config map[string]string) error {
	for key, value := range config {
		if !utf8.ValidString(key) || !utf8.ValidString(value) {
			return refuse(ErrBadRequest, "The setting %q is not valid UTF-8", key)
		}
	}
	return nil
}

func checkTasks(configs []map[string]string) error {
	if len(configs) > store.MaxTasks {
		return refuse(ErrBadRequest, "A connector can have %d tasks, and this one has %d: lower tasks.max", store.MaxTasks, len(configs))
	}
	for _, config := range configs {
		if len(config) == 0 {
			return refuse(ErrBadRequest, "A task's config cannot be empty")
		}
		if err := checkText(config); err != nil {
			return err
		}
	}
	return nil
}

// validate returns the config to store.
func (h *Herder) validate(ctx context.Context, name string, given map[string]string) (map[string]string, error) {
	config := map[string]string{"name": name}
	if maps.Copy(config, given); config["name"] != name {
		return nil, refuse(ErrBadRequest, "The name in the config (%s) differs from the connector's (%s)", config["name"], name)
	}
	if err := checkText(config); err != nil {
		return nil, err
	}
	ctx, cancel := h.bound(ctx, requestTimeout)
	defer cancel()
	if err := h.leading(ctx); err != nil {
		return nil, err
	}
	validation, err := h.catalog.Validate(ctx, config)
	if err != nil {
		return nil, refuse(ErrBadRequest, "%v", err)
	}
	if err := validation.Err(); err != nil {
		return nil, refuse(ErrBadRequest, "Connector configuration is invalid and contains the following %d error(s):\n%v", strings.Count(err.Error(), "\n")+1, err)
	}
	return config, nil
}
