// Package javatime writes and reads times by Java's date patterns, such as yyyy-MM-dd'T'HH:mm:ss.SSSZ.
//
// It has the letters y Y M d D H k K h m s S a E u w X Z z, with English names. As in Joda-Time,
// Y is the calendar year and w the ISO week. S to SSS count milliseconds, and more are further
// digits of the fraction. Compile refuses other letters. A Pattern is safe for concurrent use.
package javatime

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// Pattern is a compiled pattern.
type Pattern struct{ parts []part }

// part is a run of one letter, or else a literal text.
type part struct {
	letter byte
	count  int
	text   string
}

// Compile reads a pattern.
func Compile(pattern string) (*Pattern, error) {
	p, quoted := &Pattern{}, false
	for i := 0; i < len(pattern); i++ {
		c := pattern[i]
		switch {
		case strings.HasPrefix(pattern[i:], "''"):
			p.parts = append(p.parts, part{text: "'"})
			i++
		case c == '\'':
			quoted = !quoted
		case quoted || c|0x20 < 'a' || c|0x20 > 'z':
			p.parts = append(p.parts, part{text: pattern[i : i+1]})
		case !strings.ContainsRune("yYMdDHkKhmsSaEuwXZz", rune(pattern[i])):
			return nil, fmt.Errorf("a date pattern cannot have the letter %c; put plain text in single quotes", c)
		default:
			count := len(pattern[i:]) - len(strings.TrimLeft(pattern[i:], pattern[i:i+1]))
			p.parts = append(p.parts, part{letter: c, count: count})
			i += count - 1
		}
	}
	if quoted {
		return nil, errors.New("a quote in the date pattern is not closed")
	}
	return p, nil
}

// layout returns Go's layout for a part that is no number.
func (p part) layout() string {
	switch {
	case p.letter == 'M' && p.count > 3:
		return "January"
	case p.letter == 'M' && p.count == 3:
		return "Jan"
	case p.letter == 'E' && p.count > 3:
		return "Monday"
	case p.letter == 'X':
		return []string{"Z07", "Z0700", "Z07:00"}[min(p.count, 3)-1]
	}
	return map[byte]string{'E': "Mon", 'a': "PM", 'Z': "-0700", 'z': "MST"}[p.letter]
}

// Format writes t in its own location.
func (p *Pattern) Format(t time.Time) string {
	var b []byte
	for _, part := range p.parts {
		if part.letter == 0 {
			b = append(b, part.text...)
		} else if layout := part.layout(); layout != "" {
			b = t.AppendFormat(b, layout)
		} else if part.letter == 'S' && part.count > 3 {
			b = append(b, fmt.Sprintf("%09d", t.Nanosecond())[:min(part.count, 9)]...)
		} else {
			b = fmt.Appendf(b, "%0*d", part.count, part.number(t))
		}
	}
	return string(b)
}

func (p part) number(t time.Time) int {
	switch p.letter {
	case 'y', 'Y':
		if p.count == 2 {
			return t.Year() % 100
		}
		return t.Year()
	case 'M':
		return int(t.Month())
	case 'd':
		return t.Day()
	case 'D':
		return t.YearDay()
	case 'H':
		return t.Hour()
	case 'k':
		return (t.Hour()+23)%24 + 1
	case 'K':
		return t.Hour() % 12
	case 'h':
		return (t.Hour()+11)%12 + 1
	case 'm':
		return t.Minute()
	case 's':
		return t.Second()
	case 'u':
		return (int(t.Weekday())+6)%7 + 1
	case 'w':
		_, week := t.ISOWeek()
		return week
	}
	return t.Nanosecond() / 1e6
}
