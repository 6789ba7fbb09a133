package config

import (
	"encoding/binary"
	"os"
	"strings"
	"testing"
	"unicode/utf16"
)

func toUTF16(text string, order binary.AppendByteOrder) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		out = order.AppendUint16(out, unit)
	}
	return string(out)
}

func TestSavedFormsMeanTheSame(t *testing.T) {
	data, err := os.ReadFile(samplePath)
	if err != nil {
		t.Fatal(err)
	}
	clean := string(data)
	want := mustLoad(t, Sources{File: samplePath}).values
	replace := func(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }

	for name, save := range map[string]func(string) string{
		"UTF-8 mark":           func(s string) string { return "\ufeff" + s },
		"UTF-16 LE":            func(s string) string { return toUTF16(s, binary.LittleEndian) },
		"UTF-16 BE":            func(s string) string { return toUTF16(s, binary.BigEndian) },
		"Latin-1":              replace("ü", "\xfc"),
		"escapes":              replace("ü", `\u00fc`, "://", `\://`),
		"CRLF":                 replace("\n", "\r\n"),
		"CR":                   replace("\n", "\r"),
		"colons":               replace("=", " : "),
		"spaces":               replace("=", "\t "),
		"no-break spaces":      replace("=", "\u00a0=\u00a0"),
		"blanks":               replace("\n", " \t\n  "),
		"continued":            replace(",", ",\\\n    "),
		"continued with CRLF":  replace(",", ",\\ \r\n\t", "=", "=\\\r\n"),
		"comments not carried": replace(".\n", ". \\\n"),
		"duplicates":           func(s string) string { return "node.id=bad\n" + s },
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, "values", mustLoad(t, Sources{File: writeFile(t, save(clean))}).values, want)
		})
	}
}

func TestLineNumbers(t *testing.T) {
	for _, end := range []string{"\n", "\r\n", "\r"} {
		text := strings.Join([]string{"# c", "", `listeners=\`, "  PLAINTEXT://:1", `num.\`, `  partitions=x\`}, end)
		_, err := Load(Sources{File: writeFile(t, text)})
		errorHas(t, err, "f:5: num.partitions=x:")
	}
}

func TestEscapedHashIsKept(t *testing.T) {
	static := mustLoad(t, Sources{File: writeFile(t, `broker.rack=a \#1 b#2 \\k`)})
	equal(t, "rack", static.values["broker.rack"], `a #1 b#2 \k`)
}

func FuzzLoad(f *testing.F) {
	data, err := os.ReadFile(samplePath)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(data))
	f.Add("\\\n\\")
	f.Add("\\ #\n\\u12\n\xff\xfe")
	f.Add("max.connections.per.ip.overrides=:,[]:1\ncontroller.quorum.voters=-1@:0\nlistener.name..node.id=1")
	path := f.TempDir() + "/f"
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if static, err := Load(Sources{File: path, Env: strings.Split(text, "\n")}); err == nil {
			static.Effective()
			static.Resolve(Dynamic{}).DescribeNode()
		}
	})
}
