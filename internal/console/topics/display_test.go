package topics

import (
	"strings"
	"testing"
)

func TestHowBytesAreShown(t *testing.T) {
	deep := strings.Repeat("[", 5000) + strings.Repeat("]", 5000)
	for _, c := range []struct {
		in   string
		form form
		// want has brackets around what is escaped, and dots after what is cut.
		want string
	}{
		{"", formEmpty, ""},
		{"null", formText, "null"},
		{`{"b":1e400,"b":"\u00e9<"}`, formJSON, "{\n  \"b\": 1e400,\n  \"b\": \"\\u00e9<\"\n}"},
		{"[\"\u202e\"]", formJSON, "[\n  \"‹\\u202e›\"\n]"},
		{`{"a":`, formText, `{"a":`},
		{"[1,2,3,4,5]", formJSON, "[\n  1,\n  2,\n  3,..."},
		{deep, formText, deep[:41] + "..."},
		{"pay\u202e\u200bfdp\x1b[0m\r\n\\r", formText, "pay‹\\u202e\\u200b›fdp‹\\x1b›[0m‹\\r›\n\\r"},
		{strings.Repeat("é", 30), formText, strings.Repeat("é", 20) + "..."},
		{"\x01\x02", formBinary, "01 02"},
		{"caf\xe9 au lait", formBinary, "63 61 66 e9..."},
	} {
		s := extent{textBytes: 41, lines: 4, binaryBytes: 4}.show([]byte(c.in))
		var got string
		for _, r := range s.Runs {
			if r.Escaped {
				r.Text = "‹" + r.Text + "›"
			}
			got += r.Text
		}
		if s.Cut {
			got += "..."
		}
		if s.Form != c.form || got != c.want {
			t.Errorf("%.50q is shown as %s %q, want %s %q", c.in, s.Form, got, c.form, c.want)
		}
	}
}
