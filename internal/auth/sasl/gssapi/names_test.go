package gssapi

import (
	"strings"
	"testing"
)

func TestNameRules(t *testing.T) {
	for _, c := range []struct{ rules, principal, user, fault string }{
		{"DEFAULT", "alice", "alice", ""},
		{"DEFAULT", "kafka/host", "kafka", ""},
		{"DEFAULT", "alice@AWAY", "", "no rule"},
		{"DEFAULT", "a/b/c", "", "not like"},
		{"RULE:[1:$1@$0](.*@AWAY)s/@.*//,DEFAULT", "alice@AWAY", "alice", ""},
		{"RULE:[1:$1@$0](.*@AWAY)s/@.*//", "alice@AWAY.TOO", "", "no rule"},
		{"RULE:[1:$1](a|b)", "ab", "", "no rule"},
		{"RULE:[1:$1],RULE:[2:$2.$1]/U", "a/b", "B.A", ""},
		{"RULE:[1:$1]s/A/x/L", "BANANA", "bxnana", ""},
		{"RULE:[1:$1]s/A/x/g/L", "BANANA", "bxnxnx", ""},
		{`RULE:[1:$1]s/(.)-(.*)/$2_$1\$/`, "a-bc", "bc_a$", ""},
		{"RULE:[1:$1@$0],DEFAULT", "alice", "", "has a / or an @"},
		{"RULE:[1:$1]s/.*//", "alice", "", "empty"},
		{"RULE:[1:$2]", "", "", "$0 to $1"},
		{"RULE:[1:$1]s/a/$1/", "", "", "no group"},
		{"RULE:[1:$1]([)", "", "", "missing closing"},
		{"DEFAULTS", "", "", "a rule is"},
	} {
		var user string
		all, err := parseRules(strings.Split(c.rules, ","), home)
		if err == nil {
			n, _ := parseName(c.principal, home)
			user, err = all.apply(n)
		}
		if wantError(t, err, c.fault); user != c.user {
			t.Errorf("%s makes %q of %s, want %q", c.rules, user, c.principal, c.user)
		}
	}
}
