package sasl

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	sha256Name = config.MechanismScramSHA256
	sha512Name = config.MechanismScramSHA512
	// SASLprep would drop the soft hyphen and fold the numeral.
	oddName, oddPassword = "a,b=2Cé", "p\u00ad\u2168"
)

// cluster is an image with a listener's mechanisms on it.
type cluster struct {
	*testing.T
	*Set
	image *metadata.Image
}

func seed(name, mechanism, password string) config.UserSeed {
	return config.UserSeed{Name: name, Mechanism: mechanism, Password: password, Iterations: config.MinScramIterations}
}

func newCluster(t *testing.T, seeds ...config.UserSeed) *cluster {
	c := &cluster{T: t, image: metadata.Empty()}
	c.apply(metadata.LevelRecord(metadata.MaxLevel))
	c.Set = c.newSet(seeds...)
	return c
}

func (c *cluster) newSet(seeds ...config.UserSeed) *Set {
	plain := config.JAAS{Module: config.PlainModule, Options: map[string]string{"user_pat": "plain", "user_blank": "", "username": "node", "password": "own"}}
	set, err := NewSet(
		config.SASL{Mechanisms: []config.Mechanism{{Name: config.MechanismPlain, JAAS: plain}, {Name: sha256Name}, {Name: sha512Name}}},
		Users{Image: func() *metadata.Image { return c.image }, Settings: config.UserSettings{Seeds: seeds, TokenSecret: "secret"}},
		auth.Env{Random: rand.Reader})
	c.is("NewSet", err, nil)
	return set
}

func (c *cluster) apply(records ...*metadata.Record) {
	change, err := c.image.Apply(c.image.Version+1, records)
	c.is("Apply", err, nil)
	c.image = change.Image
}

func (c *cluster) store(users ...config.UserSeed) {
	records, err := metadata.SeedRecords(users, rand.Reader)
	c.is("SeedRecords", err, nil)
	c.apply(records...)
}

func (c *cluster) is(what string, got, want error) {
	c.Helper()
	if !errors.Is(got, want) {
		c.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// login runs franz-go's client against the server.
func (c *cluster) login(mechanism, user, password, isToken string) (*auth.Login, error) {
	options := map[string]string{"username": user, "password": password, "tokenauth": isToken}
	client, err := NewClient(config.Mechanism{Name: mechanism, JAAS: config.JAAS{Options: options}}, auth.Env{})
	c.is("NewClient", err, nil)
	session, message, err := client.Authenticate(c.Context(), "")
	c.is("the first message", err, nil)
	for server := c.byName[mechanism].Start(); ; {
		reply, login, err := server.Step(c.Context(), message)
		if err != nil {
			if _, ok := errors.AsType[*auth.LoginError](err); !ok {
				c.Fatalf("%v is no Failure", err)
			}
			return nil, err
		}
		done, next, err := session.Challenge(reply)
		if c.is("the client's view", err, nil); done != (login != nil) {
			c.Fatalf("the client is done: %t, with the login %v", done, login)
		}
		if message = next; done {
			return login, nil
		}
	}
}

func (c *cluster) expect(mechanism, user, password string, want error) {
	c.Helper()
	login, err := c.login(mechanism, user, password, "")
	if c.is(mechanism+" as "+user, err, want); err == nil && *login != (auth.Login{Principal: auth.User(user)}) {
		c.Fatalf("%s logged in as %v", user, login)
	}
}

func TestPasswords(t *testing.T) {
	c := newCluster(t)
	c.store(seed("sam", sha256Name, "one"), seed("sam", sha512Name, "two"), seed(oddName, sha256Name, oddPassword))
	c.expect("PLAIN", "pat", "plain", nil)
	c.expect("PLAIN", "pat", "plain ", errWrongPassword)
	c.expect("PLAIN", "node", "own", errUnknownUser)
	c.expect("PLAIN", "sam", "one", errUnknownUser)
	c.expect(sha256Name, "sam", "one", nil)
	c.expect(sha512Name, "sam", "two", nil)
	c.expect(sha512Name, "sam", "one", errWrongPassword)
	c.expect(sha256Name, "pat", "plain", errUnknownUser)
	c.expect(sha256Name, oddName, oddPassword, nil)
	c.expect(sha256Name, oddName, "pIX", errWrongPassword)
}

func TestFirstMessages(t *testing.T) {
	c := newCluster(t)
	for _, test := range []struct {
		mechanism, message string
		want               error
	}{
		{"PLAIN", "pat\x00pat\x00plain", nil},
		{"PLAIN", "admin\x00pat\x00plain", errImpersonation},
		{"PLAIN", "\x00blank\x00", errUnknownUser},
		{"PLAIN", "\x00pat\x00plain\x00", errMalformed},
		{"PLAIN", "\x00pat\x00" + strings.Repeat("x", maxMessageBytes), errTooLong},
		{sha256Name, "y,a=u,n=u,r=abc,other=1", nil},
		{sha256Name, "n,a=admin,n=u,r=abc", errImpersonation},
		{sha256Name, "p=tls-unique,,n=u,r=abc", errMalformed},
		{sha256Name, "n,,m=must,n=u,r=abc", errMalformed},
		{sha256Name, "n,,n=u=2D,r=abc", errMalformed},
		{sha256Name, "n,,n=u,r=", errMalformed},
	} {
		_, _, err := c.byName[test.mechanism].Start().Step(t.Context(), []byte(test.message))
		c.is(test.message[:min(len(test.message), 30)], err, test.want)
	}
}

// challenge returns the nonce and the salt that a user is offered.
func (c *cluster) challenge(server auth.Conversation, user string) (message, nonce string, salt []byte) {
	reply, _, err := server.Step(c.Context(), []byte("n,,n="+user+",r=mine"))
	c.is("the challenge", err, nil)
	parts := strings.Split(string(reply), ",")
	salt, err = base64.StdEncoding.DecodeString(parts[1][2:])
	c.is("the salt", err, nil)
	return string(reply), parts[0][2:], salt
}

// Each last message has a proof that is right for it, so only the check in question can refuse it.
func TestLastMessages(t *testing.T) {
	c, m, salted := newCluster(t), metadata.ScramSHA256, []byte("salted")
	user := config.UserSeed{Name: "sam", Mechanism: sha256Name, Iterations: 4096, Salt: []byte("salt"), SaltedPassword: salted}
	c.store(user)
	attempt := func(form, extra string, meanwhile func()) bool {
		server := c.byName[sha256Name].Start()
		challenge, nonce, _ := c.challenge(server, "sam")
		meanwhile()
		signed, key := strings.ReplaceAll(form, "NONCE", nonce), m.HMAC(salted, "Client Key")
		subtle.XORBytes(key, key, m.HMAC(m.Hash(key), "n=sam,r=mine,"+challenge+","+signed))
		last := []byte(signed + ",p=" + encode(append(key, extra...)))
		_, login, _ := server.Step(t.Context(), last)
		_, _, err := server.Step(t.Context(), last)
		c.is("a further step", err, errOver)
		return login != nil
	}
	for form, want := range map[string]bool{
		"c=biws,r=NONCE": true, "c=biws,r=mineNONCE": true, "c=biws,r=NONCE,x=1": true,
		"c=biws,r=otherNONCE": false, "c=biws,r=NONCEmine": false, "c=biws,r=mine": false, "c=eSws,r=NONCE": false,
	} {
		if got := attempt(form, "", func() {}); got != want {
			t.Errorf("%s logs in: %t", form, got)
		}
	}
	if attempt("c=biws,r=NONCE", "x", func() {}) {
		t.Error("a proof that is too long logs in")
	}
	if attempt("c=biws,r=NONCE", "", func() { c.apply(metadata.ScramCredentialRecord("sam", &metadata.ScramCredential{Mechanism: m})) }) {
		t.Error("a user who was removed during the exchange logs in")
	}
}

func TestAnUnknownUserLooksLikeAKnownOneOnEveryNode(t *testing.T) {
	c := newCluster(t)
	c.store(config.UserSeed{Name: "sam", Mechanism: sha256Name, Iterations: 8192, Salt: []byte("3k9x0c1b7q2m5z8w4r6t1y0u2"), Password: "p"})
	message, _, salt := c.challenge(c.byName[sha256Name].Start(), "nobody")
	_, _, elsewhere := c.challenge(c.newSet().byName[sha256Name].Start(), "nobody")
	_, _, other := c.challenge(c.byName[sha256Name].Start(), "noone")
	if string(salt) != string(elsewhere) || string(salt) == string(other) {
		t.Errorf("the salt is %s, on another node %s, and for another name %s", salt, elsewhere, other)
	}
	if len(salt) != 25 || strings.Trim(string(salt), "0123456789abcdefghijklmnopqrstuvwxyz") != "" || !strings.HasSuffix(message, ",i=8192") {
		t.Errorf("%s is unlike a real user's challenge", message)
	}
}

func TestSeedsAnswerUntilTheClusterHasHadAUser(t *testing.T) {
	c := newCluster(t, seed("admin", sha512Name, "first"))
	c.expect(sha512Name, "admin", "first", nil)
	c.store()
	c.expect(sha512Name, "admin", "first", errUnknownUser)
}

func TestTokensLogInAsTheirOwnerUntilTheyExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, end := newCluster(t), time.Now().Add(time.Hour)
		token := &metadata.Token{ID: "id", Owner: "User:sam", ExpiresMs: end.UnixMilli()}
		c.apply(metadata.TokenRecord(token))
		password := encode(token.HMAC("secret"))
		login, err := c.login(sha512Name, "id", password, "TRUE")
		if err != nil || login.Principal != "User:sam" || login.TokenID != "id" || !login.Expires.Equal(end) {
			t.Fatalf("got %v, %v", login, err)
		}
		c.expect(sha512Name, "id", password, errUnknownUser)
		_, err = c.login(sha256Name, "id", encode(token.HMAC("")), "true")
		c.is("another secret", err, errWrongPassword)
		time.Sleep(time.Hour + time.Millisecond)
		if _, err := c.login(sha256Name, "id", password, "true"); err == nil || !strings.Contains(err.Error(), "expired") {
			t.Fatalf("an expired token: %v", err)
		}
	})
}

func TestCheckPasswordRemembersOnlyWhileTheCredentialStands(t *testing.T) {
	c := newCluster(t)
	c.store(seed("sam", sha512Name, "old"))
	check := func(user, password string, want error) {
		t.Helper()
		principal, err := c.CheckPassword(user, password)
		if c.is(user+":"+password, err, want); (principal == auth.User(user)) != (want == nil) {
			t.Fatalf("%s:%s is %q", user, password, principal)
		}
	}
	check("pat", "plain", nil)
	check("pat", "old", errWrongPassword)
	check("nobody", "old", errUnknownUser)
	check("sam", "", errWrongPassword)
	check("sam", "old", nil)
	c.passwords.salting <- struct{}{} // Another salting would now wait for ever.
	check("sam", "old", nil)
	<-c.passwords.salting
	c.store(seed("sam", sha512Name, "new"))
	check("sam", "old", errWrongPassword)
	check("sam", "new", nil)
}

func TestAMechanismThatCannotWorkIsRefused(t *testing.T) {
	foreign := config.JAAS{Module: "com.example.Ldap", Options: map[string]string{"user_a": "b"}}
	for _, mechanisms := range [][]config.Mechanism{nil, {{Name: "PLAIN"}}, {{Name: "PLAIN", JAAS: foreign}}, {{Name: "GSSAPI"}}, {{Name: "OAUTHBEARER"}}} {
		if _, err := NewSet(config.SASL{Mechanisms: mechanisms}, Users{}, auth.Env{Random: rand.Reader}); err == nil {
			t.Errorf("%v is accepted", mechanisms)
		}
	}
	if _, err := NewClient(config.Mechanism{Name: sha256Name}, auth.Env{}); err == nil {
		t.Error("a client without a password is accepted")
	}
}

func TestNoMessagesLogInWithoutThePassword(t *testing.T) {
	c := newCluster(t, seed("sam", sha256Name, "p"))
	pieces := rapid.SliceOf(rapid.SampledFrom([]string{"n,,", "n=sam", ",r=", "c=biws", ",p=", "AAAA", "=", ",", "\x00", "\xff", ",tokenauth=true"}))
	rapid.Check(t, func(rt *rapid.T) {
		server, nonce := c.byName[sha256Name].Start(), ""
		if rapid.Bool().Draw(rt, "begun") {
			_, nonce, _ = c.challenge(server, "sam")
			nonce = "c=biws,r=" + nonce + ",p="
		}
		for range 2 {
			if _, login, _ := server.Step(t.Context(), []byte(nonce+strings.Join(pieces.Draw(rt, "message"), ""))); login != nil {
				rt.Fatal("logged in")
			}
		}
	})
}
