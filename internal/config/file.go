package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/magiconair/properties"
	xunicode "golang.org/x/text/encoding/unicode"
)

const maxFileBytes = 1 << 20

// logicalLine is one entry of a properties file, its continuations joined.
type logicalLine struct {
	number int // Of its first line.
	text   string
}

// readLines returns the entries of a properties file. The library does not tell
// which line an entry came from, so it is given one at a time.
func readLines(path string) ([]logicalLine, error) {
	file, err := os.Open(path) //nolint:gosec // The operator names the file.
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d bytes for a properties file", path, maxFileBytes)
	}
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		if data, err = xunicode.UTF16(xunicode.BigEndian, xunicode.ExpectBOM).NewDecoder().Bytes(data); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, fmt.Errorf("%s has NUL bytes, so it is not a text file, or is UTF-16 without a byte-order mark; save it as UTF-8", path)
	}
	return joinLines(string(data)), nil
}

// joinLines drops comments and blank lines, and joins continued ones.
func joinLines(text string) []logicalLine {
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n")
	var lines []logicalLine
	var entry strings.Builder
	first := 0 // The line on which entry began, or 0 between entries.
	// The extra line ends an entry that the file leaves continued.
	for i, line := range strings.Split(text+"\n", "\n") {
		// Trimming first lets a backslash continue a line even with blanks
		// after it, which nobody can see.
		line = strings.TrimFunc(toUTF8(strings.TrimPrefix(line, "\ufeff")), isBlank)
		if first == 0 {
			if line == "" || line[0] == '#' || line[0] == '!' {
				continue
			}
			first = i + 1
		}
		if backslashes := len(line) - len(strings.TrimRight(line, `\`)); backslashes%2 == 1 {
			entry.WriteString(line[:len(line)-1])
			continue
		}
		if entry.WriteString(line); entry.Len() > 0 {
			lines = append(lines, logicalLine{first, entry.String()})
		}
		entry.Reset()
		first = 0
	}
	return lines
}

// isBlank covers what editors and web pages leave around text unseen: spaces of
// any width, byte-order marks and the end-of-file mark of DOS.
func isBlank(r rune) bool {
	return unicode.IsSpace(r) || r == '\ufeff' || r == '\u200b' || r == '\x1a'
}

// toUTF8 reads text that is not UTF-8 as Latin-1, the encoding that Java assumes.
func toUTF8(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	runes := make([]rune, len(text))
	for i := range len(text) {
		runes[i] = rune(text[i])
	}
	return string(runes)
}

// split returns the line's key and value, unescaped.
func (l logicalLine) split() (name, value string, err error) {
	if l.text[0] == '=' || l.text[0] == ':' {
		return "", "", errors.New("the line has a value but no key")
	}
	// A no-break space is what a copy from a web page makes of a space.
	text := strings.ReplaceAll(l.text, "\u00a0", " ")
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	parsed, err := loader.LoadBytes([]byte(text + "\n"))
	if err != nil {
		// The library's message is not passed on: it has the wrong line number.
		return "", "", errors.New(`\u must be followed by four hexadecimal digits; write \\ for a backslash`)
	}
	if parsed.Len() == 0 {
		return "", "", errors.New("the line has no key")
	}
	name = parsed.Keys()[0]
	value, _ = parsed.Get(name)
	return strings.TrimFunc(name, isBlank), strings.TrimFunc(value, isBlank), nil
}

// pitfall finds what the syntax allows but its writer cannot have meant.
func (l logicalLine) pitfall() error {
	escaped, previous := false, rune(0)
	for _, r := range l.text {
		switch {
		case escaped && unicode.IsLetter(r) && !strings.ContainsRune("tnrfu", r):
			return fmt.Errorf(`the backslash in \%c would be dropped; write \\ for a backslash, or / in a path`, r)
		case r == '#' && unicode.IsSpace(previous):
			return errors.New(`a comment after a value would become part of it; give the comment its own line, or write \# for a #`)
		}
		escaped, previous = r == '\\' && !escaped, r
	}
	return nil
}
