package cli

import (
	"encoding/base64"
	"strings"
	"testing"
)

func TestUsersComeAndGo(t *testing.T) {
	t.Parallel()
	f := startFortress(t)
	admin, root := f.admin(), f.enrol("root")
	admin.run("user list").shows("root SCRAM-SHA-256 4096 root SCRAM-SHA-512 4096").ok()
	root.pipe("new", "user set root --new-password-file - --iterations 5000 --sasl SCRAM-SHA-256").ok()
	root.run("user list").fails(exitFailure, "refused the SCRAM-SHA-512 login")
	f.file("password", "new")
	root.run("user delete root --mechanism scram-sha-256").ok()
	root.run("user list --sasl SCRAM-SHA-256").fails(exitFailure, "refused")
	root.run("user list").prints("USER  MECHANISM      ITERATIONS\nroot  SCRAM-SHA-512  5000\n")
	admin.run("user delete root").ok()
	admin.run("user delete root").fails(exitFailure, "has no password")
	admin.run("user delete root --if-exists").ok()
	admin.run("user list --json").prints("[]\n")
}

func TestATokenLogsInUntilItExpires(t *testing.T) {
	t.Parallel()
	f := startFortress(t)
	alice, bob := f.enrol("alice"), f.enrol("bob")
	f.admin().run("token create").fails(exitFailure, "needs a login")
	alice.run("token create --owner bob").fails(exitFailure, "create-tokens")
	token := decodeOutput[delegationToken](alice.run("token create --max-life 2d --renewer bob --json"))
	if token.Owner != "User:alice" || token.Max-token.Issued != 48*3600*1000 {
		t.Errorf("the token of %s lasts from %d to %d", token.Owner, token.Issued, token.Max)
	}
	hmac := base64.StdEncoding.EncodeToString(token.HMAC)
	bearer := caller{f.sasl, []string{"--token-id", token.ID, "--password-file", f.file("hmac", hmac)}}
	bearer.run("topic list").ok()
	if text := alice.run("token list --json").shows(token.ID, "User:bob").ok(); strings.Contains(text, hmac) {
		t.Error("the list shows the secret")
	}
	alice.run("token list --owner bob --json").prints("[]\n")
	if renewed := decodeOutput[delegationToken](bob.run("token renew --for 1h --json", token.ID)); (renewed.Expires-token.Issued)/3600_000 != 1 || renewed.HMAC != nil {
		t.Errorf("the token of %d was renewed until %d", token.Issued, renewed.Expires)
	}
	alice.run("token expire", token.ID).ok()
	bearer.run("topic list").fails(exitFailure, "refused")
	alice.run("token renew", token.ID).fails(exitFailure, "none that you may see")
}
