// Package transform has Kafka's standard transforms and predicates, and Debezium's ExtractNewRecordState.
//
// A transform changes nothing that a record points to, gives records of one schema one new
// *Schema, and quotes no value in its errors. Each function that New returns is for one goroutine.
package transform

import (
	"github.com/klamm-io/klamm/connect"
)

const kafkaPackage = "org.apache.kafka.connect.transforms."

type (
	apply = func(*connect.Record) (bool, error)
	// change makes a new key or value of the old.
	change func(r *connect.Record, d connect.Data) (connect.Data, error)
)

var nullSetting = connect.Setting{Name: "replace.null.with.default", Kind: connect.KindBool, Default: "true", Doc: "Whether a null field becomes its schema's default."}

func required(name string, kind connect.Kind, doc string) connect.Setting {
	return connect.Setting{Name: name, Kind: kind, Required: true, Doc: doc}
}

// Plugins returns all transforms and predicates.
func Plugins() []connect.Plugin {
	all := append(recordPlugins(), unwrapPlugin())
	for _, t := range []sided{cast(), extractField(), flatten(), headerFrom(), hoistField(), insertField(), maskField(), replaceField(), setSchemaMetadata(), timestampConverter()} {
		all = append(all,
			t.plugin("$Key", func(r *connect.Record) *connect.Data { return &r.Key }),
			t.plugin("$Value", func(r *connect.Record) *connect.Data { return &r.Value }))
	}
	return all
}

// sided is a transform with a form for keys and one for values.
type sided struct {
	name     string
	settings []connect.Setting
	open     func(connect.Config) (change, error)
}

func (t sided) plugin(suffix string, side func(*connect.Record) *connect.Data) connect.Plugin {
	return connect.Transform{Info: connect.Info{Class: kafkaPackage + t.name + suffix, Settings: t.settings}, New: func(cfg connect.Config) (apply, error) {
		run, err := t.open(cfg)
		if err != nil {
			return nil, err
		}
		return func(r *connect.Record) (bool, error) {
			d, err := run(r, *side(r))
			if err == nil {
				*side(r) = d
			}
			return err == nil, err
		}, nil
	}}
}
