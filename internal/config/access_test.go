package config

import (
	"strings"
	"testing"
)

func TestAccessSettings(t *testing.T) {
	s := resolve(t, Dynamic{}, "authorizer.class.name="+standardAuthorizer, "super.users=User:CN=a,OU=b; User:root;", "allow.everyone.if.no.acl.found=true")
	equal(t, "access", s.Broker().Access, Access{Enabled: true, SuperUsers: []string{"User:CN=a,OU=b", "User:root"}, AllowIfNoACL: true})
	for line, advice := range map[string]string{"authorizer.class.name=kafka.security.authorizer.AclAuthorizer": standardAuthorizer, "super.users=root": "User:root"} {
		if _, err := Load(Sources{File: writeFile(t, line)}); err == nil || !strings.Contains(err.Error(), advice) {
			t.Errorf("%s: %v", line, err)
		}
	}
	notices := mustLoad(t, Sources{File: writeFile(t, "super.users=User:root")}).Notices()
	equal(t, "warns of a list that guards nothing", strings.Contains(strings.Join(notices, "\n"), "super.users has no effect"), true)
}

func TestTheRestOfASecretIsNotQuotedAsAKey(t *testing.T) {
	notices := mustLoad(t, Sources{File: writeFile(t, "ssl.key.password=first\nS3cond\nTh1rd==\nsome.plugin=1\n")}).Notices()
	text := strings.Join(notices, "\n")
	if strings.Contains(text, "S3cond") || strings.Contains(text, "Th1rd") || !strings.Contains(text, "backslash") || !strings.Contains(text, "some.plugin") {
		t.Error(text)
	}
}
