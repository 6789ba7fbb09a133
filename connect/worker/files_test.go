package worker_test

import (
	"maps"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/klamm-io/klamm/connect/worker"
)

func TestReadConnector(t *testing.T) {
	const flat = `{"name": "é", "size": 10000000000, "file": "${env:F}"}`
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(flat)
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]string{"name": "é", "size": "10000000000", "file": "${env:F}"}
	for name, text := range map[string]string{
		"flat.json": flat, "bom.json": "\ufeff" + flat, "utf16.json": wide, "no-extension": "\n" + flat,
		"request.json":    `{"name": "é", "config": {"size": "10000000000", "file": "${env:F}"}, "tasks": [], "type": "sink"}`,
		"crlf.properties": "\ufeff# note\r\nname = é\r\nsize: 10000000000 \r\nfile=${env:F}",
	} {
		if got, _, err := worker.ReadConnector(tempFile(t, name, text)); err != nil || !maps.Equal(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
	for _, c := range []struct{ name, text, phrase string }{
		{"a.json", "{\"name\": \"a\",\n// note\n}", "line 2"},
		{"a.json", `{"name": "a", "topics": "t", "config": {}}`, `topics: a setting belongs inside "config"`},
		{"a.json", `{"name": "a", "config": {"name": "b"}}`, "name: "},
		{"a.json", "{\"name\": \"\xe9\"}", "UTF-8"},
		{"a.json", "[{}]", "one connector"},
		{"a.properties", "name=a\ntopics.regex=a\\d+", "a.properties:2: the backslash"},
	} {
		if _, _, err := worker.ReadConnector(tempFile(t, c.name, c.text)); err == nil || !strings.Contains(err.Error(), c.phrase) {
			t.Errorf("%q: got %v, want %q", c.text, err, c.phrase)
		}
	}
}

func TestReadConfig(t *testing.T) {
	properties, connector := tempFile(t, "worker", "group.id=g"), tempFile(t, "a", `{"name": "a", "config": {}, "initial_state": "STOPPED"}`)
	if c, err := worker.ReadConfig(properties, connector); err != nil || c.InitialStates["a"] != "STOPPED" || c.Properties["group.id"] != "g" {
		t.Errorf("got %+v, %v", c, err)
	}
	for phrase, files := range map[string][]string{
		"both describe":    {properties, connector, connector},
		"connector's file": {tempFile(t, "a.json", "{}")},
		"MirrorMaker":      {tempFile(t, "mm2", "clusters=A, B")},
		"has no name":      {properties, properties},
		"properties first": {tempFile(t, "a", "connector.class=Idle"), properties},
	} {
		if _, err := worker.ReadConfig(files[0], files[1:]...); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v, want %q", err, phrase)
		}
	}
}
