package convert

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"unicode/utf8"
)

// maxDepth bounds the nesting of values and of JSON.
const maxDepth = 200

var errDepth = fmt.Errorf("data is nested deeper than the limit of %d levels", maxDepth)

// token is a JSON value. Its parts follow it, an object's as key and value in turn.
type token struct {
	start, end int32
	// next is the token after all of its parts.
	next, parts int32
	// plain marks a string of ASCII with no escapes.
	plain bool
}

// scanner checks a JSON text and finds its values, without allocating once it has grown.
type scanner struct {
	data   []byte
	at     int
	tokens []token
}

func (s *scanner) scan(data []byte) error {
	s.data, s.at, s.tokens = data, 0, s.tokens[:0]
	if len(data) > math.MaxInt32 {
		return s.fault()
	}
	if err := s.element(0); err != nil {
		return err
	}
	if s.peek(); s.at < len(data) {
		return s.fault()
	}
	return nil
}

func (s *scanner) fault() error { return fmt.Errorf("not valid JSON at byte %d", s.at) }

// peek passes white space, and returns the next byte or 0.
func (s *scanner) peek() byte {
	for ; s.at < len(s.data); s.at++ {
		if c := s.data[s.at]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

//nolint:gosec // scan has checked that positions fit.
func (s *scanner) element(depth int) (err error) {
	first := s.peek()
	index, t := len(s.tokens), token{start: int32(s.at)}
	s.tokens = append(s.tokens, t)
	switch first {
	case '{':
		t.parts, err = s.container('}', depth+1)
	case '[':
		t.parts, err = s.container(']', depth+1)
	case '"':
		t.plain, err = s.quoted()
	default:
		err = s.word()
	}
	t.end, t.next = int32(s.at), int32(len(s.tokens))
	s.tokens[index] = t
	return err
}

func (s *scanner) container(closer byte, depth int) (parts int32, err error) {
	if depth > maxDepth {
		return 0, errDepth
	}
	if s.at++; s.peek() == closer {
		s.at++
		return 0, nil
	}
	for {
		key := closer == '}' && parts%2 == 0
		if key && s.peek() != '"' {
			return 0, s.fault()
		}
		if err := s.element(depth); err != nil {
			return 0, err
		}
		parts++
		switch c := s.peek(); {
		case key && c == ':', !key && c == ',':
			s.at++
		case !key && c == closer:
			s.at++
			return parts, nil
		default:
			return 0, s.fault()
		}
	}
}

func (s *scanner) quoted() (plain bool, err error) {
	plain = true
	for i := s.at + 1; i < len(s.data); i++ {
		switch c := s.data[i]; {
		case c == '"':
			if text := s.data[s.at : i+1]; !plain && (!utf8.Valid(text) || !json.Valid(text)) {
				return false, s.fault()
			}
			s.at = i + 1
			return plain, nil
		case c == '\\':
			plain = false
			i++
		case c < ' ' || c >= utf8.RuneSelf:
			plain = false
		}
	}
	return false, s.fault()
}

// word passes a number, true, false or null.
func (s *scanner) word() error {
	end, digits := s.at, true
	for ; end < len(s.data); end++ {
		c := s.data[end]
		if c <= ' ' || c == ',' || c == '}' || c == ']' {
			break
		}
		digits = digits && c >= '0' && c <= '9'
	}
	switch text := s.data[s.at:end]; string(text) {
	case "true", "false", "null", "0":
	case "":
		return s.fault()
	default:
		if (!digits || text[0] == '0') && !json.Valid(text) {
			return s.fault()
		}
	}
	s.at = end
	return nil
}

func (s *scanner) raw(at int) []byte { return s.data[s.tokens[at].start:s.tokens[at].end] }

// kind is a token's first byte, 't' for both booleans, '0' for a number, and 'n' also for the token -1, which is none.
func (s *scanner) kind(at int) byte {
	if at < 0 {
		return 'n'
	}
	switch c := s.data[s.tokens[at].start]; c {
	case '{', '[', '"', 'n', 't':
		return c
	case 'f':
		return 't'
	}
	return '0'
}

// text returns what a string holds, or nothing for any other token.
func (s *scanner) text(at int) []byte {
	if s.kind(at) != '"' {
		return nil
	}
	raw := s.raw(at)
	if s.tokens[at].plain || bytes.IndexByte(raw, '\\') < 0 {
		return raw[1 : len(raw)-1]
	}
	var text string
	_ = json.Unmarshal(raw, &text) // quoted has checked it.
	return []byte(text)
}

// items yields an array's elements, or an object's keys. A key's value is the token after it.
func (s *scanner) items(at int) iter.Seq[int] {
	return func(yield func(int) bool) {
		step := 0
		if s.kind(at) == '{' {
			step = 1
		}
		for i := at + 1; i < int(s.tokens[at].next) && yield(i); {
			i = int(s.tokens[i+step].next)
		}
	}
}

// member returns the last value of a key in an object, or -1.
func (s *scanner) member(at int, name string) int {
	found := -1
	if s.kind(at) == '{' {
		for key := range s.items(at) {
			if string(s.text(key)) == name {
				found = key + 1
			}
		}
	}
	return found
}
