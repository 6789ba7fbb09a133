// Package catalog knows a worker's plugins, and turns a connector's config into something that runs.
//
// A raw config is as the user gave it, with its ${...} placeholders. Only that is ever stored or
// shown: no error or validation result holds a password or what a placeholder resolved to. A panic
// in a function of a plugin that this package calls becomes an error. A Catalog and a Bound are safe
// for concurrent use, and a Pipeline is for one goroutine.
package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/convert"
	"github.com/klamm-io/klamm/connect/internal/settings"
	"github.com/klamm-io/klamm/connect/internal/transform"
	"github.com/klamm-io/klamm/internal/version"
)

// The types of plugins, as the REST API spells them.
const (
	Source          = "source"
	Sink            = "sink"
	Converter       = "converter"
	HeaderConverter = "header_converter"
	Transformation  = "transformation"
	Predicate       = "predicate"
)

// PluginInfo describes a plugin.
type PluginInfo struct{ Class, Type, Version string }

// plugin has the one field that its kind says.
type plugin struct {
	connect.Info
	kind      string
	source    *connect.SourceConnector
	sink      *connect.SinkConnector
	transform *connect.Transform
	predicate *connect.Predicate
	converter *convert.Class
}

// Catalog is a worker's plugins.
type Catalog struct {
	worker  *settings.Worker
	logger  *slog.Logger
	plugins []plugin
}

// New adds the built-in converters, transforms and predicates to plugins, and checks the worker's converters.
func New(w *settings.Worker, plugins []connect.Plugin, logger *slog.Logger) (*Catalog, error) {
	c := &Catalog{worker: w, logger: logger}
	for _, class := range convert.Classes() {
		if !class.HeadersOnly {
			c.plugins = append(c.plugins, plugin{Info: class.Info, kind: Converter, converter: &class})
		}
		c.plugins = append(c.plugins, plugin{Info: class.Info, kind: HeaderConverter, converter: &class})
	}
	for _, given := range slices.Concat(transform.Plugins(), plugins) {
		p, runs := describe(given)
		if p.Class == "" || !runs {
			return nil, fmt.Errorf("the plugin %q, a %T, needs a Class and its Open or New", p.Class, given)
		}
		for _, other := range c.plugins {
			if slices.ContainsFunc(p.classes(), func(class string) bool { return slices.Contains(other.classes(), class) }) {
				return nil, fmt.Errorf("the plugins %s and %s share a class name", other.Class, p.Class)
			}
		}
		p.Version = cmp.Or(p.Version, version.String())
		c.plugins = append(c.plugins, p)
	}
	slices.SortStableFunc(c.plugins, func(a, b plugin) int { return strings.Compare(a.Class, b.Class) })
	r := c.newReading(nil)
	if r.readConverters(); len(r.faults) > 0 {
		return nil, fmt.Errorf("the worker's converters: %w", r.validation().Err())
	}
	return c, nil
}

func describe(given connect.Plugin) (p plugin, runs bool) {
	switch v := given.(type) {
	case connect.SourceConnector:
		return describe(&v)
	case connect.SinkConnector:
		return describe(&v)
	case connect.Transform:
		return describe(&v)
	case connect.Predicate:
		return describe(&v)
	case *connect.SourceConnector:
		return plugin{Info: v.Info, kind: Source, source: v}, v.Open != nil
	case *connect.SinkConnector:
		return plugin{Info: v.Info, kind: Sink, sink: v}, v.Open != nil
	case *connect.Transform:
		return plugin{Info: v.Info, kind: Transformation, transform: v}, v.New != nil
	case *connect.Predicate:
		return plugin{Info: v.Info, kind: Predicate, predicate: v}, v.New != nil
	}
	return plugin{}, false
}

func (p *plugin) classes() []string { return append([]string{p.Class}, p.Aliases...) }

func (p *plugin) hasShortName(name string) bool {
	return slices.ContainsFunc(p.classes(), func(class string) bool {
		short := class[strings.LastIndexByte(class, '.')+1:]
		return slices.Contains([]string{short, strings.TrimSuffix(short, "Connector"), strings.TrimSuffix(short, "Converter")}, name)
	})
}

// find returns the plugin that a long or short class name means among some kinds.
func (c *Catalog) find(name string, kinds ...string) (*plugin, error) {
	name = strings.TrimSpace(name)
	var all, matches []string
	var match *plugin
	for i := range c.plugins {
		p := &c.plugins[i]
		if !slices.Contains(kinds, p.kind) || slices.Contains(all, p.Class) {
			continue
		}
		if slices.Contains(p.classes(), name) {
			return p, nil
		}
		if all = append(all, p.Class); p.hasShortName(name) {
			match, matches = p, append(matches, p.Class)
		}
	}
	switch {
	case len(matches) == 1:
		return match, nil
	case len(matches) > 1:
		return nil, fmt.Errorf("%.200q could mean any of %s; give the whole name", name, strings.Join(matches, ", "))
	case name == "":
		return nil, fmt.Errorf("needs a class; the worker has: %s", strings.Join(all, ", "))
	}
	return nil, fmt.Errorf("there is no class %.200q, and Java plugins cannot be loaded; the worker has: %s", name, strings.Join(all, ", "))
}

// Plugins lists the plugins by class.
func (c *Catalog) Plugins(connectorsOnly bool) (all []PluginInfo) {
	for _, p := range c.plugins {
		if !connectorsOnly || p.kind == Source || p.kind == Sink {
			all = append(all, PluginInfo{p.Class, p.kind, p.Version})
		}
	}
	return all
}

// Settings returns those of a plugin of any type, with the common ones if it is a connector.
func (c *Catalog) Settings(class string) ([]connect.Setting, error) {
	p, err := c.find(class, Source, Sink, Converter, HeaderConverter, Transformation, Predicate)
	if err != nil {
		return nil, err
	}
	return slices.Concat(commonSettings(p), p.Settings), nil
}

// Kind returns "source", "sink" or "unknown".
func (c *Catalog) Kind(raw map[string]string) string {
	if p, err := c.find(raw[classKey], Source, Sink); err == nil {
		return p.kind
	}
	return "unknown"
}

// guard makes an error of a plugin's panic.
func guard(class string, call func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = errors.New(fmt.Sprint(class, " panicked: ", cause))
		}
	}()
	return call()
}
