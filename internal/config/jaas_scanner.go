package config

import (
	"strings"
	"unicode/utf8"
)

// The kinds of token that are not a character of punctuation.
const (
	jaasEnd rune = -1 - iota
	jaasText
	jaasUnclosed
)

// jaasScanner splits JAAS text into the tokens that Java finds in it.
type jaasScanner struct {
	text string
	// The current token is text[start:end]. Only jaasText has a value.
	start, end int
	kind       rune
	value      string
}

func (s *jaasScanner) take(kind rune) bool {
	if s.kind != kind {
		return false
	}
	s.next()
	return true
}

func (s *jaasScanner) takeText() (string, bool) {
	value := s.value
	return value, s.take(jaasText)
}

func (s *jaasScanner) next() {
	closed := s.skipBlanks()
	s.start, s.value = s.end, ""
	rest := s.text[s.start:]
	switch {
	case !closed:
		s.kind = jaasUnclosed
	case rest == "":
		s.kind = jaasEnd
	case rest[0] == '"' || rest[0] == '\'':
		s.quoted(rest[0])
	case isJAASWord(rest[0]):
		for s.end < len(s.text) && isJAASWord(s.text[s.end]) {
			s.end++
		}
		s.kind, s.value = jaasText, s.text[s.start:s.end]
	default:
		s.kind = rune(rest[0])
		s.end++
	}
}

func isJAASWord(c byte) bool {
	return c >= utf8.RuneSelf || isMadeOf(string(rune(c)), ".-_$*")
}

// skipBlanks passes spaces and comments. It is false at a comment without an end.
func (s *jaasScanner) skipBlanks() bool {
	for s.end < len(s.text) {
		switch rest := s.text[s.end:]; {
		case rest[0] <= ' ':
			s.end++
		case strings.HasPrefix(rest, "//"):
			if length := strings.IndexAny(rest, "\r\n"); length >= 0 {
				rest = rest[:length]
			}
			s.end += len(rest)
		case strings.HasPrefix(rest, "/*"):
			length := strings.Index(rest[2:], "*/")
			if length < 0 {
				return false
			}
			s.end += length + len("/**/")
		default:
			return true
		}
	}
	return true
}

func (s *jaasScanner) quoted(quote byte) {
	var value strings.Builder
	for s.end++; s.end < len(s.text) && s.text[s.end] != '\n' && s.text[s.end] != '\r'; {
		c := s.text[s.end]
		s.end++
		switch {
		case c == quote:
			s.kind, s.value = jaasText, value.String()
			return
		case c == '\\' && s.end < len(s.text):
			s.escape(&value)
		default:
			value.WriteByte(c)
		}
	}
	s.kind = jaasUnclosed
}

// escape reads what follows a backslash: an octal number up to 0377, one of C's
// letters, or a character that stands for itself.
func (s *jaasScanner) escape(value *strings.Builder) {
	code, digits := rune(0), 0
	for ; digits < 3 && code < 0o40 && s.end < len(s.text) && '0' <= s.text[s.end] && s.text[s.end] <= '7'; digits++ {
		code = code<<3 | rune(s.text[s.end]-'0')
		s.end++
	}
	if digits > 0 {
		value.WriteRune(code)
		return
	}
	c := s.text[s.end]
	if i := strings.IndexByte("abfnrtv", c); i >= 0 {
		c = "\a\b\f\n\r\t\v"[i]
	}
	value.WriteByte(c)
	s.end++
}
