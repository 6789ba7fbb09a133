package gssapi

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// name is a Kerberos principal.
type name struct {
	parts []string
	realm string
}

func parseName(text, defaultRealm string) (name, error) {
	local, realm, found := strings.Cut(text, "@")
	if !found {
		realm = defaultRealm
	}
	n := name{strings.Split(local, "/"), realm}
	if !n.plain() {
		return name{}, fmt.Errorf("sasl.jaas.config: the principal %.200q must be like name@REALM or service/host@REALM", text)
	}
	return n, nil
}

// plain is false of a name whose text could be read as another's.
func (n name) plain() bool {
	return len(n.parts) > 0 && !slices.ContainsFunc(append([]string{n.realm}, n.parts...), func(part string) bool {
		return part == "" || strings.ContainsAny(part, "/@") || strings.ContainsFunc(part, unicode.IsControl)
	})
}

func (n name) equal(other name) bool {
	return n.realm == other.realm && slices.Equal(n.parts, other.parts)
}

func (n name) local() string { return strings.Join(n.parts, "/") }

func (n name) String() string {
	if len(n.parts) == 0 {
		return ""
	}
	return n.local() + "@" + n.realm
}

// rules turn a principal into a user's name. The first that applies wins.
type rules []rule

// rule is RULE:[parts:format](filter)s/from/to/g/L, or DEFAULT if home is set.
type rule struct {
	home string

	parts  int
	format string
	filter *regexp.Regexp
	from   *regexp.Regexp
	to     string
	all    bool
	recase func(string) string
}

var (
	ruleSyntax = regexp.MustCompile(`^RULE:\[(\d{1,3}):([^\]]*)\](\([^)]*\))?(?:(s)/([^/]*)/([^/]*)/(g?))?/?([LU]?)$`)
	partNumber = regexp.MustCompile(`\$\d*`)
	// reference finds what is not literal in one of Java's replacements.
	reference = regexp.MustCompile(`\\.?|\$\d|\$\{\w+\}|\$`)
)

func parseRules(texts []string, home string) (rules, error) {
	var all rules
	for _, text := range texts {
		r := rule{home: home}
		if text != "DEFAULT" {
			var err error
			if r, err = parseRule(text); err != nil {
				return nil, fmt.Errorf("%.200q: %w", text, err)
			}
		}
		all = append(all, r)
	}
	return all, nil
}

func parseRule(text string) (r rule, err error) {
	m := ruleSyntax.FindStringSubmatch(text)
	if m == nil {
		return r, errors.New("a rule is DEFAULT, or like RULE:[2:$1@$0](.*@REALM)s/@.*//L")
	}
	r.parts, _ = strconv.Atoi(m[1]) // The syntax allows only a small number.
	r.format, r.all = m[2], m[7] == "g"
	r.recase = map[string]func(string) string{"L": strings.ToLower, "U": strings.ToUpper}[m[8]]
	for _, number := range partNumber.FindAllString(r.format, -1) {
		if i, err := strconv.Atoi(number[1:]); err != nil || i > r.parts {
			return r, fmt.Errorf("%s is not one of $0 to $%d", number, r.parts)
		}
	}
	if m[3] != "" {
		if r.filter, err = regexp.Compile("^" + m[3] + "$"); err != nil {
			return r, err
		}
	}
	if m[4] == "" {
		return r, nil
	}
	if r.from, err = regexp.Compile(m[5]); err != nil {
		return r, err
	}
	r.to = reference.ReplaceAllStringFunc(m[6], func(ref string) string {
		group := strings.Trim(ref[1:], "{}")
		if ref[0] == '\\' && len(ref) > 1 {
			return strings.ReplaceAll(ref[1:], "$", "$$")
		}
		if i, bad := strconv.Atoi(group); (bad != nil || i > r.from.NumSubexp()) && r.from.SubexpIndex(group) < 0 {
			err = fmt.Errorf("%s in the replacement names no group", ref)
		}
		return "${" + group + "}"
	})
	return r, err
}

func (all rules) apply(n name) (string, error) {
	if !n.plain() || len(n.parts) > 2 {
		return "", errors.New("the principal is not like name@REALM or service/host@REALM")
	}
	for _, r := range all {
		user, ok := r.apply(n)
		if !ok {
			continue
		}
		if user == "" || strings.ContainsAny(user, "/@") {
			return "", fmt.Errorf("sasl.kerberos.principal.to.local.rules gives %.200q, which is empty or has a / or an @", user)
		}
		return user, nil
	}
	return "", errors.New("no rule of sasl.kerberos.principal.to.local.rules applies to the principal")
}

func (r rule) apply(n name) (string, bool) {
	if r.home != "" {
		return n.parts[0], n.realm == r.home
	}
	if len(n.parts) != r.parts {
		return "", false
	}
	fields := append([]string{n.realm}, n.parts...)
	user := partNumber.ReplaceAllStringFunc(r.format, func(number string) string {
		i, _ := strconv.Atoi(number[1:]) // parseRule checked it.
		return fields[i]
	})
	if r.filter != nil && !r.filter.MatchString(user) {
		return "", false
	}
	switch {
	case r.from == nil:
	case r.all:
		user = r.from.ReplaceAllString(user, r.to)
	default:
		if at := r.from.FindStringSubmatchIndex(user); at != nil {
			user = user[:at[0]] + string(r.from.ExpandString(nil, r.to, user, at)) + user[at[1]:]
		}
	}
	if r.recase != nil {
		user = r.recase(user)
	}
	return user, true
}
