package cli

import (
	"bufio"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestEscapeLeavesOnlyVisibleText(t *testing.T) {
	t.Parallel()
	for raw, want := range map[string]string{
		`plain "text" \ é 日本 �`: `plain "text" \ é 日本 �`,
		"\x1b[2J\a":             `\x1b[2J\a`,
		"a\tb\r\n\x00\x7f":      `a\tb\r\n\x00\x7f`,
		"\u009b\u202e\u2028":    `\u009b\u202e\u2028`,
		"\xff\xe6\x97":          `\xff\xe6\x97`,
	} {
		if got := escape(raw); got != want {
			t.Errorf("escape(%q) = %s, want %s", raw, got, want)
		}
	}
}

func TestTableAlignsEscapedCells(t *testing.T) {
	t.Parallel()
	table := newTable("NAME", "VALUE")
	table.row("é\nforged", "")
	table.row("b", "2")
	var out strings.Builder
	if err := table.write(&out); err != nil {
		t.Fatal(err)
	}
	if want := "NAME       VALUE\né\\nforged  -\nb          2\n"; out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

func TestRecordsAreEscapedOnlyForATerminal(t *testing.T) {
	t.Parallel()
	record := &kgo.Record{
		Topic: "t", Partition: 1, Offset: 2, Timestamp: time.UnixMilli(3),
		Key: []byte("\a"), Value: []byte("\x1b[2J"), Headers: []kgo.RecordHeader{{Key: "\r", Value: []byte{0xff}}, {Key: "n"}},
	}
	const meta = "t\t1\t2\t1970-01-01T00:00:00.003Z\t"
	for terminal, want := range map[bool]string{
		false: meta + "\r=\xff,n=\t\a:\x1b[2J\n",
		true:  meta + `\r=\xff,n=` + "\t" + `\a:\x1b[2J` + "\n",
	} {
		var out strings.Builder
		printer := recordPrinter{out: bufio.NewWriter(&out), meta: true, headers: true, keySeparator: []byte(":"), terminal: terminal}
		if printer.print(record) != nil || printer.out.Flush() != nil || out.String() != want {
			t.Errorf("terminal=%v: got %q, want %q", terminal, &out, want)
		}
	}
}
