package catalog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/settings"
)

func open(t *testing.T) *Catalog {
	t.Setenv("KLAMM_TEST_SECRET", "hunter2-hunter3")
	w, _, err := settings.Parse(map[string]string{
		"offset.storage.file.filename": "offsets", "config.providers": "env",
		"config.providers.env.class": "EnvVarConfigProvider", "config.providers.env.param.allowlist.pattern": "KLAMM_TEST_.*",
	})
	if err != nil {
		t.Fatal(err)
	}
	c, err := New(w, []connect.Plugin{connect.SinkConnector{
		Connector: connect.Connector{
			Info:     connect.Info{Class: "a.TestSinkConnector", Settings: []connect.Setting{{Name: "url"}}},
			Validate: func(_ context.Context, _ connect.Env, cfg connect.Config) error { panic(cfg["url"]) },
			Split: func(_ context.Context, _ connect.Env, cfg connect.Config, _ int) ([]connect.Config, error) {
				return []connect.Config{{"copy": "at " + cfg["url"]}}, nil
			},
		},
		Open: func(context.Context, connect.SinkEnv, connect.Config) (connect.Sink, error) {
			return nil, errors.ErrUnsupported
		},
	}}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func config(lines string) map[string]string {
	raw := map[string]string{"name": "n", classKey: "TestSink", "topics": "t"}
	for line := range strings.FieldsSeq(lines) {
		name, value, _ := strings.Cut(line, "=")
		raw[name] = value
	}
	return raw
}

func TestMisspeltKeysAreFound(t *testing.T) {
	r, err := open(t).read(config("errors.tolerence=all confluent.license=x tasks.max=2"))
	if err != nil {
		t.Fatal(err)
	}
	if got := r.misspelt(); len(got) != 1 || got["errors.tolerence"] != "errors.tolerance" {
		t.Error(got)
	}
}

func TestValidationNamesTheFieldAndNoSecret(t *testing.T) {
	c := open(t)
	for lines, want := range map[string]string{
		"tasks.max=${env:KLAMM_TEST_SECRET}":                                      "tasks.max: ",
		"transforms=${env:KLAMM_TEST_SECRET}":                                     "transforms: ",
		"url=${env:KLAMM_TEST_SECRET}":                                            "panicked: [hidden]",
		"url=${env:KLAMM_OTHER}":                                                  "allowlist.pattern",
		"topics.regex=x":                                                          "not both",
		deadLetterKey + "=t":                                                      "dead-letter",
		"value.converter=AvroConverter":                                           "json.JsonConverter",
		"key.converter.decimal.format=x":                                          "key.converter.decimal.format: ",
		"consumer.override.fetch.max.bytes=x":                                     "consumer.override.fetch.max.bytes: ",
		"transforms=a transforms.a.type=Cast$Key transforms.a.spec=x":             "transforms.a.spec: ",
		"transforms=a transforms.a.type=Filter transforms.a.predicate=not-listed": "transforms.a.predicate: ",
	} {
		v, err := c.Validate(t.Context(), config(lines))
		if text := fmt.Sprint(v.Err()); err != nil || !strings.Contains(text, want) || strings.Contains(fmt.Sprint(v), "hunter") {
			t.Errorf("%s: %s, %v", lines, text, err)
		}
	}
	if _, err := c.Validate(t.Context(), config(classKey+"=com.Other")); err == nil || !strings.Contains(err.Error(), "a.TestSinkConnector") {
		t.Error(err)
	}
}

func TestTaskConfigsKeepTheirPlaceholders(t *testing.T) {
	b, err := open(t).Bind(config("url=${env:KLAMM_TEST_SECRET}"))
	if err != nil {
		t.Fatal(err)
	}
	if tasks, err := b.Split(t.Context()); err != nil || tasks[0]["copy"] != "at ${env:KLAMM_TEST_SECRET}" || strings.Contains(fmt.Sprint(tasks), "hunter") {
		t.Error(tasks, err)
	}
}

func TestTransforms(t *testing.T) {
	const (
		plain = `{"schema":null,"payload":{"a":86400000,"b":{"c":"x"}}}`
		typed = `{"schema":{"type":"struct","fields":[{"type":"int64","field":"a"},{"type":"struct","fields":[{"type":"string","field":"c"}],"field":"b"}]},"payload":{"a":86400000,"b":{"c":"x"}}}`
		same  = `{"a":86400000,"b":{"c":"x"}}`
		event = `{"schema":null,"payload":{"before":{"id":1},"after":null,"source":{"table":"u"},"op":"d"}}`
	)
	c := open(t)
	// Each want is a part of: topic, headers, key, value.
	for spec, want := range map[string]string{
		"Cast$Value spec=a:string":                                          `{"a":"86400000",`,
		"Cast$Value spec=a:int8":                                            "cannot be cast",
		"ExtractField$Value field=`b`.c field.syntax.version=V2":            `"payload":"x"`,
		"Flatten$Value":                                                     `{"a":86400000,"b.c":"x"}`,
		"HoistField$Value field=h":                                          `{"h":` + same,
		"InsertField$Value offset.field=o topic.field=t!":                   `},"t":"t","o":7}`,
		"MaskField$Value fields=a replacement=5":                            `{"a":5,`,
		"ReplaceField$Value exclude=b renames=a:z":                          `{"z":86400000}`,
		"TimestampConverter$Value field=a target.type=string format=d.M.yy": `"2.1.70"`,
		"HeaderFrom$Value fields=a headers=h operation=move":                `"payload":{"b"`,
		"ValueToKey fields=a":                                               `{"a":86400000}`,
		"InsertHeader header=h value.literal=v":                             "t 2 ",
		"DropHeaders headers=old":                                           "t 0 ",
		"RegexRouter regex=(.) replacement=$1_x":                            "t_x ",
		"TimestampRouter":                                                   "t-19700101 ",
		"Filter":                                                            "dropped",
		"Filter predicate=p":                                                same,
		"Filter predicate=p negate=true":                                    "dropped",
		"ExtractNewRecordState":                                             same,
	} {
		for _, input := range []string{plain, typed} {
			if got := transformed(t, c, spec, input); !strings.Contains(got, want) {
				t.Errorf("%s: want %s in %s", spec, want, got)
			}
		}
	}
	for _, row := range [][3]string{
		{"SetSchemaMetadata$Value schema.name=n", typed, `"name":"n"`},
		{"ExtractNewRecordState delete.tombstone.handling.mode=rewrite add.fields=op,table", event, `{"id":1,"__deleted":"true","__op":"d","__table":"u"}`},
		{"ExtractNewRecordState", event, "t 1  ."},
	} {
		if got := transformed(t, c, row[0], row[1]); !strings.Contains(got, row[2]) {
			t.Errorf("%s: want %s in %s", row[0], row[2], got)
		}
	}
}

func transformed(t *testing.T, c *Catalog, spec, input string) string {
	b, err := c.Bind(config("predicates=p predicates.p.type=RecordIsTombstone transforms=x transforms.x.type=" + strings.ReplaceAll(spec, " ", " transforms.x.")))
	if err != nil {
		t.Fatal(err)
	}
	p, err := b.Pipeline()
	if err != nil {
		t.Fatal(err)
	}
	r := connect.Record{Topic: "t", Time: time.UnixMilli(1), ReadAt: new(int64(7)), Headers: []connect.Header{{Key: "old"}}}
	if r.Value, err = p.Value.Decode("t", []byte(input)); err != nil {
		t.Fatal(err)
	}
	if keep, err := p.Transforms[0].Apply(&r); !keep {
		return fmt.Sprint("dropped: ", err)
	}
	key, keyErr := p.Key.Encode("t", r.Key)
	value, err := p.Value.Encode("t", r.Value)
	if err := errors.Join(keyErr, err); err != nil {
		t.Errorf("%s: %v", spec, err)
	}
	return fmt.Sprintf("%s %d %s %s.", r.Topic, len(r.Headers), key, value)
}
