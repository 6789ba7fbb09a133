package certs

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

// Rules are the value of ssl.principal.mapping.rules.
type Rules []rule

// rule keeps the whole subject if it has no pattern.
type rule struct {
	pattern *regexp.Regexp
	// whole is the pattern held to both ends, and atEnd the pattern after one character.
	whole, atEnd *regexp.Regexp
	// template has the form that Regexp.Expand takes.
	template string
	fold     string
}

// firstRule lets a pattern hold commas, and slashes that are escaped.
var firstRule = regexp.MustCompile(`^(?:DEFAULT|RULE:((?:\\.|[^\\/])*)/((?:\\.|[^\\/])*)/([LU]?)[^,]*)\s*(?:,[\s,]*|$)`)

// parseRules reads a list of DEFAULT and RULE:pattern/replacement/[LU]. An empty one means DEFAULT.
func parseRules(text string) (Rules, error) {
	if text = strings.TrimSpace(text); text == "" {
		return Rules{{}}, nil
	}
	var rules Rules
	for text != "" {
		parts := firstRule.FindStringSubmatch(text)
		if parts == nil {
			return nil, fmt.Errorf("%q is not DEFAULT or RULE:pattern/replacement/", text)
		}
		var r rule
		if strings.HasPrefix(text, "RULE:") {
			var err error
			if r, err = newRule(parts[1], parts[2], parts[3]); err != nil {
				return nil, fmt.Errorf("rule %d: %w", len(rules)+1, err)
			}
		}
		rules, text = append(rules, r), text[len(parts[0]):]
	}
	return rules, nil
}

func newRule(pattern, replacement, fold string) (r rule, err error) {
	// Go would read the intersection of two classes as their union.
	if strings.Contains(pattern, "&&") {
		return r, errors.New("&& in a pattern is not supported")
	}
	var errs [3]error
	r.pattern, errs[0] = regexp.Compile(pattern)
	r.whole, errs[1] = regexp.Compile(`\A(?:` + pattern + `)\z`)
	r.atEnd, errs[2] = regexp.Compile(`\A(?s:.)(?:` + pattern + `)`)
	for _, err := range errs {
		if err != nil {
			return r, fmt.Errorf("%w; patterns have Go's syntax, without look-around or back-references", err)
		}
	}
	r.template, r.fold = template(replacement, r.pattern.NumSubexp()), fold
	return r, nil
}

// template translates Java's replacement, where a group's number has as many digits as still name a group.
func template(replacement string, groups int) string {
	var out strings.Builder
	digit := func(i int) (int, bool) {
		if i < len(replacement) && replacement[i] >= '0' && replacement[i] <= '9' {
			return int(replacement[i] - '0'), true
		}
		return 0, false
	}
	for i := 0; i < len(replacement); i++ {
		c := replacement[i]
		group, numbered := digit(i + 1)
		switch {
		case c == '$' && numbered && group <= groups:
			i++
			for d, ok := digit(i + 1); ok && group*10+d <= groups; d, ok = digit(i + 1) {
				group, i = group*10+d, i+1
			}
			fmt.Fprintf(&out, "${%d}", group)
			continue
		case c == '\\':
			i++ // firstRule has seen to it that something follows.
			c = replacement[i]
		case strings.HasPrefix(replacement[i:], "${"):
			out.WriteByte(c)
			continue
		}
		if out.WriteByte(c); c == '$' {
			out.WriteByte(c)
		}
	}
	return out.String()
}

// Apply returns the name that the first matching rule gives a subject.
func (rules Rules) Apply(subject string) (string, error) {
	for _, r := range rules {
		if r.pattern == nil {
			return subject, nil
		}
		if r.whole.MatchString(subject) {
			return r.apply(subject), nil
		}
	}
	return "", errors.New("no rule of ssl.principal.mapping.rules matches the certificate's subject")
}

func (r rule) apply(subject string) string {
	name := r.pattern.ReplaceAllString(subject, r.template)
	// Java also replaces an empty match that follows one which reached the end, as with (.*).
	matches := r.pattern.FindAllStringIndex(subject, -1)
	if last := matches[len(matches)-1]; last[0] < last[1] && last[1] == len(subject) {
		_, size := utf8.DecodeLastRuneInString(subject)
		tail := subject[len(subject)-size:]
		if empty := r.atEnd.FindStringSubmatchIndex(tail); empty != nil {
			empty[0] = size
			name = string(r.atEnd.ExpandString([]byte(name), r.template, tail, empty))
		}
	}
	switch r.fold {
	case "L":
		return strings.ToLower(name)
	case "U":
		return strings.ToUpper(name)
	}
	return name
}
