package transform

import (
	"errors"
	"fmt"
	"time"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/convert"
	"github.com/klamm-io/klamm/connect/internal/settings"
	"github.com/klamm-io/klamm/internal/javatime"
)

const millisPerDay = 86_400_000

var timeSchemas = map[string]*connect.Schema{
	"string": {Type: connect.TypeString}, "unix": {Type: connect.TypeInt64},
	"Date": convert.DateSchema, "Time": convert.TimeSchema, "Timestamp": convert.TimestampSchema,
}

type clock struct {
	target, precision string
	format            *javatime.Pattern
}

func timestampConverter() sided {
	return sided{"TimestampConverter", []connect.Setting{
		{Name: "field", Doc: "The field to convert, if not the whole."},
		{Name: "target.type", Required: true, Choices: []string{"string", "unix", "Date", "Time", "Timestamp"}, Doc: "What it becomes."},
		{Name: "format", Doc: "The date pattern of a string."}, nullSetting,
		{Name: "unix.precision", Default: "milliseconds", Choices: []string{"seconds", "milliseconds", "microseconds", "nanoseconds"}, Doc: "The unit of a plain number."},
	}, func(cfg connect.Config) (_ change, err error) {
		c := clock{target: cfg["target.type"], precision: cfg["unix.precision"]}
		if cfg["format"] != "" {
			if c.format, err = javatime.Compile(cfg["format"]); err != nil {
				return nil, settings.Fault("format", "%w", err)
			}
		} else if c.target == "string" {
			return nil, settings.Fault("format", "target.type=string needs it")
		}
		edit := retype(timeSchemas[c.target], func(d connect.Data) (connect.Value, error) {
			t, err := c.read(d)
			if err != nil {
				return nil, err
			}
			return c.write(t)
		})
		if cfg["field"] == "" {
			return func(_ *connect.Record, d connect.Data) (connect.Data, error) { return edit(d) }, nil
		}
		return editFields(cfg, map[string]func(connect.Data) (connect.Data, error){cfg["field"]: edit}), nil
	}}
}

func (c clock) read(d connect.Data) (time.Time, error) {
	if text, ok := d.Value.(connect.String); ok {
		if c.format == nil {
			return time.Time{}, errors.New("a string can be read only with the setting format")
		}
		return c.format.Parse(string(text))
	}
	n, whole := convert.Integer(d.Value)
	unit := c.precision
	if d.Schema != nil && (d.Schema.Name == connect.Date || d.Schema.Name == connect.Time || d.Schema.Name == connect.Timestamp) {
		unit = d.Schema.Name
	} else if typeOf(d) != connect.TypeInt64 {
		whole = false
	}
	switch {
	case !whole:
		return time.Time{}, fmt.Errorf("a value of type %s is not a time", typeOf(d))
	case unit == connect.Date:
		return time.UnixMilli(n * millisPerDay), nil
	case unit == "seconds":
		return time.Unix(n, 0), nil
	case unit == "microseconds":
		return time.UnixMicro(n), nil
	case unit == "nanoseconds":
		return time.Unix(0, n), nil
	}
	return time.UnixMilli(n), nil
}

// write keeps milliseconds and no more, as Kafka does.
func (c clock) write(t time.Time) (connect.Value, error) {
	n := t.UnixMilli()
	ofDay := (n%millisPerDay + millisPerDay) % millisPerDay
	switch c.target {
	case "string":
		return connect.String(c.format.Format(time.UnixMilli(n).UTC())), nil
	case "Date":
		n = (n - ofDay) / millisPerDay
	case "Time":
		n = ofDay
	case "unix":
		if c.precision == "seconds" {
			return connect.Int64(n / 1000), nil
		}
		factor := map[string]int64{"milliseconds": 1, "microseconds": 1e3, "nanoseconds": 1e6}[c.precision]
		if n*factor/factor != n {
			return nil, fmt.Errorf("the time does not fit 64 bits of %s", c.precision)
		}
		n *= factor
	}
	if v, fits := convert.Narrow(n, timeSchemas[c.target].Type); fits {
		return v, nil
	}
	return nil, fmt.Errorf("the time does not fit a %s", c.target)
}
