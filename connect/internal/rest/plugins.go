package rest

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/connect"
)

type pluginJSON struct {
	Class   string `json:"class"`
	Type    string `json:"type"`
	Version string `json:"version,omitempty"`
}

type definitionJSON struct {
	Name          string       `json:"name"`
	Type          connect.Kind `json:"type"`
	Required      bool         `json:"required"`
	Default       *string      `json:"default_value"`
	Importance    string       `json:"importance"`
	Documentation string       `json:"documentation"`
	Group         *string      `json:"group"`
	Width         string       `json:"width"`
	DisplayName   string       `json:"display_name"`
	Dependents    []string     `json:"dependents"`
	Order         int          `json:"order_in_group"`
}

type valueJSON struct {
	Name        string   `json:"name"`
	Value       *string  `json:"value"`
	Recommended []string `json:"recommended_values"`
	Errors      []string `json:"errors"`
	Visible     bool     `json:"visible"`
}

type checkedJSON struct {
	Definition definitionJSON `json:"definition"`
	Value      valueJSON      `json:"value"`
}

type validationJSON struct {
	Name    string        `json:"name"`
	Faults  int           `json:"error_count"`
	Groups  []string      `json:"groups"`
	Configs []checkedJSON `json:"configs"`
}

func define(s connect.Setting, order int) definitionJSON {
	d := definitionJSON{
		Name: s.Name, Type: cmp.Or(s.Kind, connect.KindString), Required: s.Required && s.Default == "", Importance: "MEDIUM",
		Documentation: s.Doc, Width: "NONE", DisplayName: s.Name, Dependents: []string{}, Order: order,
	}
	if s.Default != "" {
		d.Default = &s.Default
	}
	if d.Required {
		d.Importance = "HIGH"
	}
	return d
}

func (s *Server) plugins(_ context.Context, c *call) (reply, error) {
	all := []pluginJSON{}
	for _, p := range s.catalog.Plugins(c.flag("connectorsOnly", true)) {
		all = append(all, pluginJSON(p))
	}
	return replyOK(all, nil)
}

func (s *Server) pluginSettings(_ context.Context, c *call) (reply, error) {
	declared, err := s.catalog.Settings(c.name)
	if err != nil {
		return reply{}, failure(http.StatusNotFound, "%v", err)
	}
	all := make([]definitionJSON, len(declared))
	for i, setting := range declared {
		all[i] = define(setting, i+1)
	}
	return replyOK(all, nil)
}

func (s *Server) validate(ctx context.Context, c *call) (reply, error) {
	config, err := parseConfig(c.body)
	if err != nil {
		return badRequest(err)
	}
	class := cmp.Or(config["connector.class"], c.name)
	if config["connector.class"] = class; shortClass(class) != shortClass(c.name) {
		return badRequest(fmt.Errorf("connector.class: the config has %s, but the path has %s", class, c.name))
	}
	validation, err := s.catalog.Validate(ctx, config)
	if err != nil {
		return badRequest(err)
	}
	result := validationJSON{Name: validation.Class, Groups: []string{}}
	for i, checked := range validation.Settings {
		d := define(checked.Setting, i+1)
		if checked.Group != "" {
			if d.Group = &checked.Group; !slices.Contains(result.Groups, checked.Group) {
				result.Groups = append(result.Groups, checked.Group)
			}
		}
		result.Faults += len(checked.Errors)
		result.Configs = append(result.Configs, checkedJSON{d, valueJSON{checked.Name, checked.Value, orEmpty(checked.Choices), orEmpty(checked.Errors), true}})
	}
	return replyOK(result, nil)
}

func shortClass(class string) string {
	return strings.TrimSuffix(class[strings.LastIndexByte(class, '.')+1:], "Connector")
}
