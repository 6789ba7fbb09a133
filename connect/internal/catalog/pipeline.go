package catalog

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/convert"
)

// Pipeline is what one task's records pass through.
type Pipeline struct {
	Key, Value, Header convert.Converter
	// KeyClass, ValueClass and HeaderClass are those of the converters.
	KeyClass, ValueClass, HeaderClass string
	Transforms                        []Step
}

// Step is a transform with its predicate.
type Step struct {
	Alias, Class string
	// Apply returns false to drop the record.
	Apply func(*connect.Record) (bool, error)
}

var stepSettings = []connect.Setting{
	{Name: "type", Required: true, Doc: "The class."},
	{Name: "predicate", Doc: "The alias of the predicate that picks the records to change."},
	{Name: "negate", Kind: connect.KindBool, Default: "false", Doc: "Whether it picks those that do not match."},
}

// Pipeline makes converters and transforms for one task.
func (b *Bound) Pipeline() (*Pipeline, error) {
	r := &reading{catalog: b.catalog, raw: b.raw, cfg: b.Config, secrets: maps.Clone(b.secrets), faults: map[string][]string{}}
	r.plugin = &plugin{source: b.Source}
	r.readConverters()
	r.readTransforms()
	if len(r.faults) > 0 {
		return nil, r.validation().Err()
	}
	return &r.pipeline, nil
}

func (r *reading) readConverters() {
	p := &r.pipeline
	p.Key, p.KeyClass = r.readConverter("key.converter", Converter)
	p.Value, p.ValueClass = r.readConverter("value.converter", Converter)
	p.Header, p.HeaderClass = r.readConverter("header.converter", HeaderConverter)
}

// readConverter takes a connector's sub-keys over the worker's if it names no class of its own. Kafka ignores them then.
func (r *reading) readConverter(key, kind string) (c convert.Converter, class string) {
	r.literal(key)
	from := r.cfg
	if from[key] == "" && r.plugin != nil && r.plugin.source != nil && r.plugin.source.Verbatim {
		from = connect.Config{key: "org.apache.kafka.connect.converters.ByteArrayConverter"}
	} else if from[key] == "" {
		from = connect.Config{key: r.catalog.worker.Raw[key]}
		for _, layer := range []connect.Config{r.catalog.worker.Raw, r.cfg} {
			for name, value := range layer.Under(key + ".") {
				from[key+"."+name] = value
			}
		}
	}
	p, err := r.catalog.find(from[key], kind)
	if err != nil {
		r.fault(key, err)
		return nil, ""
	}
	if cfg, sound := r.check("Converters", key+".", p.Settings, from); sound {
		c, err = p.converter.New(cfg)
		r.blame(key+".", key, err)
	}
	return c, p.Class
}

func (r *reading) aliases(key string) []string {
	r.literal(key)
	all := r.cfg.List(key)
	if len(slices.Compact(slices.Sorted(slices.Values(all)))) < len(all) {
		r.fault(key, errors.New("has an alias twice"))
		return nil
	}
	return all
}

// readPlugin checks the settings of a transform or predicate, and if they are sound gives them to open.
func (r *reading) readPlugin(group, prefix, kind string, common []connect.Setting, open func(*plugin, connect.Config) error) {
	r.literal(prefix + "type")
	_, sound := r.check(group, prefix, common, r.cfg)
	p, err := r.catalog.find(r.cfg[prefix+"type"], kind)
	if err != nil {
		r.fault(prefix+"type", err)
		return
	}
	if cfg, ok := r.check(group, prefix, p.Settings, r.cfg); ok && sound {
		r.blame(prefix, prefix+"type", guard(p.Class, func() error { return open(p, cfg) }))
	}
}

func (r *reading) readTransforms() {
	predicates := map[string]func(*connect.Record) bool{}
	for _, alias := range r.aliases("predicates") {
		predicates[alias] = nil
		r.readPlugin("Predicates: "+alias, "predicates."+alias+".", Predicate, stepSettings[:1], func(p *plugin, cfg connect.Config) (err error) {
			predicates[alias], err = p.predicate.New(cfg)
			return err
		})
	}
	for _, alias := range r.aliases("transforms") {
		prefix := "transforms." + alias + "."
		name, negate := r.cfg.List(prefix+"predicate"), r.cfg.Bool(prefix+"negate")
		var matches func(*connect.Record) bool
		if len(name) > 0 {
			var listed bool
			if matches, listed = predicates[name[0]]; !listed || len(name) > 1 {
				r.fault(prefix+"predicate", errors.New("must be one of the aliases in predicates"))
			}
		} else if negate {
			r.fault(prefix+"negate", fmt.Errorf("needs %spredicate", prefix))
		}
		r.readPlugin("Transforms: "+alias, prefix, Transformation, stepSettings, func(p *plugin, cfg connect.Config) error {
			apply, err := p.transform.New(cfg)
			r.pipeline.Transforms = append(r.pipeline.Transforms, Step{alias, p.Class, func(record *connect.Record) (keep bool, err error) {
				err = guard(p.Class, func() (err error) {
					if keep = true; matches == nil || matches(record) != negate {
						keep, err = apply(record)
					}
					return err
				})
				return keep && err == nil, err
			}})
			return err
		})
	}
}
