package javatime

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	errMismatch = errors.New("the text does not match the date pattern")
	zone        = regexp.MustCompile(`^(?:(?:GMT|UTC)?([+-])(\d\d)(?::?(\d\d))?|Z|GMT|UTC)`)
)

// Parse reads all of a text, in UTC unless it has a zone. What the pattern lacks is that of the start of 1970.
func (p *Pattern) Parse(text string) (time.Time, error) {
	got := map[byte]int{'y': 1970, 'M': 1, 'd': 1}
	for i, part := range p.parts {
		var ok bool
		switch {
		case part.letter == 0:
			text, ok = strings.CutPrefix(text, part.text)
		case part.letter == 'w':
			return time.Time{}, errors.New("a date pattern with w cannot be read")
		case part.layout() != "":
			text, ok = part.readWord(text, got)
		default:
			// Only its width ends a number that another follows.
			abuts := i+1 < len(p.parts) && p.parts[i+1].letter != 0 && p.parts[i+1].layout() == ""
			text, ok = part.readNumber(text, abuts, got)
		}
		if !ok {
			return time.Time{}, errMismatch
		}
	}
	hour := got['H'] + got['k']%24
	if hour == 0 {
		hour = got['K'] + got['h']%12 + 12*got['a']
	}
	t := time.Date(got['y'], time.Month(got['M']), got['d'], hour, got['m'], got['s'], got['S'], time.UTC)
	if text != "" || int(t.Month()) != got['M'] || t.Day() != got['d'] || t.Hour() != hour || t.Minute() != got['m'] || got['h'] > 12 {
		return time.Time{}, errMismatch
	}
	if day := got['D']; day > 0 {
		t = t.AddDate(0, 0, day-t.YearDay())
	}
	return t.Add(-time.Duration(got['Z']) * time.Minute), nil
}

func (p part) readNumber(text string, abuts bool, got map[byte]int) (rest string, ok bool) {
	width := min(len(text)-len(strings.TrimLeft(text, "0123456789")), 9)
	if abuts {
		width = min(width, p.count)
	}
	n, err := strconv.Atoi(text[:width])
	switch {
	case p.letter == 'S' && p.count > 3:
		n, _ = strconv.Atoi((text[:width] + "000000000")[:9])
	case p.letter == 'S':
		if n *= 1e6; width > 3 {
			return "", false
		}
	case p.letter|0x20 == 'y':
		if p.letter = 'y'; p.count <= 2 && width == 2 {
			first := time.Now().Year() - 80 // Java's century for a short year.
			n = first + (n-first%100+100)%100
		}
	}
	got[p.letter] = n
	return text[width:], err == nil
}

func (p part) readWord(text string, got map[byte]int) (rest string, ok bool) {
	var names []string
	switch p.letter {
	case 'a':
		names = []string{"AM", "PM"}
	case 'M':
		names = strings.Fields("January February March April May June July August September October November December")
	case 'E':
		names = strings.Fields("Monday Tuesday Wednesday Thursday Friday Saturday Sunday")
	default:
		m := zone.FindStringSubmatch(text)
		if m == nil {
			return "", false
		}
		hours, _ := strconv.Atoi(m[1] + m[2]) // What is absent is 0.
		minutes, _ := strconv.Atoi(m[1] + m[3])
		got['Z'] = hours*60 + minutes
		return text[len(m[0]):], true
	}
	for i, name := range names {
		for _, form := range []string{name, name[:min(3, len(name))]} {
			if len(text) >= len(form) && strings.EqualFold(text[:len(form)], form) {
				if got[p.letter] = i; p.letter == 'M' {
					got['M']++
				}
				return text[len(form):], true
			}
		}
	}
	return "", false
}
