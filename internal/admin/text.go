package admin

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Bytes gives a size in decimal units, as in 1.5 MB.
func Bytes(n int64) string {
	size, units := float64(n), []string{"B", "kB", "MB", "GB", "TB", "PB"}
	for ; size >= 999.95 && len(units) > 1; units = units[1:] {
		size /= 1000
	}
	return strings.TrimSuffix(strconv.FormatFloat(size, 'f', 1, 64), ".0") + " " + units[0]
}

// Visible makes s safe to show on one line. Control characters,
// invisible formatting such as direction overrides, and invalid UTF-8 become Go
// escapes (\n, \x1b, \u202e, \xff). It is for reading and cannot be reversed:
// backslashes are left alone.
func Visible(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, IsUnsafeRune) {
		return s
	}
	var out strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		if IsUnsafeRune(r) || (r == utf8.RuneError && size == 1) {
			quoted := strconv.Quote(s[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		} else {
			out.WriteString(s[:size])
		}
		s = s[size:]
	}
	return out.String()
}

// IsUnsafeRune reports whether r could hide or reorder the text around it.
func IsUnsafeRune(r rune) bool { return !unicode.IsGraphic(r) }
