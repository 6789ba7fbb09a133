package oauth

import (
	"crypto/tls"
	"encoding/base64"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/certs/certtest"
	"github.com/klamm-io/klamm/internal/auth/sasl/oauth/oauthtest"
)

func TestClaims(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s, now := w.server(), time.Now().Unix()
		for _, c := range []struct {
			claim string
			value any
			fault string
		}{
			{"aud", []string{"x", oauthtest.Audience}, ""}, {"aud", "x", "audience"}, {"aud", nil, "audience"}, {"aud", 5, "audience"},
			{"iss", "https://other.test", "issuer"}, {"iss", nil, "issuer"},
			{"exp", now - 29, ""}, {"exp", now - 30, "expired"}, {"exp", nil, "exp"}, {"exp", "never", "exp"}, {"exp", 1e300, ""},
			{"iat", nil, "iat"}, {"nbf", now + 30, ""}, {"nbf", now + 31, "not valid yet"}, {"nbf", "x", "not valid yet"},
			{"sub", nil, "sub"}, {"sub", " ", "sub"}, {"sub", 7, "sub"}, {"sub", "a\nb", "sub"},
			{"scope", "a b", ""}, {"scope", []string{"a", "a"}, "scope"},
			{"padding", strings.Repeat("x", maxTokenBytes), "limit"},
		} {
			login, err := s.Check(t.Context(), w.issuer.Token("alice", map[string]any{c.claim: c.value}))
			wantError(t, err, c.fault)
			if err == nil && (login.Principal != "User:alice" || !login.Expires.After(time.Now())) {
				t.Errorf("%s=%v gives %+v", c.claim, c.value, login)
			}
		}

		s = w.server(prefix+"sub.claim.name=email", prefix+"expected.audience=", prefix+"expected.issuer=")
		wantCheck(t, s, w.issuer.Token("x", map[string]any{"email": "a@b"}), "audience")
		login, err := s.Check(t.Context(), w.issuer.Token("x", map[string]any{"email": "a@b", "aud": nil, "iss": "any"}))
		if err != nil || login.Principal != "User:a@b" || !login.Expires.Equal(time.Now().Add(oauthtest.Life)) {
			t.Errorf("got %+v, %v", login, err)
		}
	})
}

func TestOnlyTheIssuersSignatureCounts(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.server()
		alice, admin := strings.Split(w.issuer.Token("alice", nil), "."), strings.Split(w.issuer.Token("admin", nil), ".")
		wantCheck(t, s, alice[0]+"."+admin[1]+"."+alice[2], "signature")
		wantCheck(t, s, base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`))+"."+admin[1]+".", "not a JWT signed")
		signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.HS256, Key: w.issuer.KeySet()}, nil)
		wantError(t, err, "")
		shared, err := jwt.Signed(signer).Claims(jwt.Claims{Subject: "admin"}).Serialize()
		wantError(t, err, "")
		wantCheck(t, s, shared, "not a JWT signed")

		_, err = NewServer(w.mechanism(prefix+"jwks.endpoint.url="), w.env)
		wantError(t, err, "unsigned tokens")
	})
}

func TestKeysRotate(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.server(prefix + "jwks.endpoint.refresh.ms=60000")
		old := w.issuer.Token("alice", nil)
		wantCheck(t, s, old, "")
		w.issuer.Rotate()
		second := w.issuer.Token("alice", nil)
		wantCheck(t, s, second, "")
		wantCheck(t, s, old, "")

		w.issuer.Rotate()
		third := w.issuer.Token("alice", nil)
		for range 10 {
			wantCheck(t, s, third, "not among")
		}
		if n := w.issuer.Requests(oauthtest.KeysPath); n != 2 {
			t.Errorf("the keys were read %d times, want 2", n)
		}
		time.Sleep(promptPeriod)
		wantCheck(t, s, third, "")

		w.issuer.Revoke()
		time.Sleep(61 * time.Second)
		wantCheck(t, s, old, "not among")
		wantCheck(t, s, third, "")
	})
}

func TestIssuerDown(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.issuer.SetDown(true)
		s, token := w.server(prefix+"jwks.endpoint.refresh.ms=60000"), w.issuer.Token("alice", nil)
		wantCheck(t, s, token, "503")
		w.issuer.SetDown(false)
		time.Sleep(time.Second)
		synctest.Wait()
		w.issuer.SetDown(true)
		time.Sleep(10 * time.Minute)
		wantCheck(t, s, token, "")
		if n := w.issuer.Requests(oauthtest.KeysPath); n < 50 || n > 70 {
			t.Errorf("the keys were asked for %d times, want about every 10 s", n)
		}
	})
}

func TestKeysFromAFile(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		const setting = prefix + "jwks.endpoint.url=file:///keys"
		for content, fault := range map[string]string{`{}`: "not a JSON Web Key Set", strings.Repeat(" ", maxDocumentBytes+1): "limit"} {
			w.files["/keys"] = []byte(content)
			_, err := NewServer(w.mechanism(setting), w.env)
			wantError(t, err, fault)
		}
		const useless = `[{"kty":"oct","k":"c2VjcmV0"},{"kty":"new"},{"kty":"RSA","n":"AQAB","e":"AQAB"},`
		w.files["/keys"] = []byte(strings.Replace(string(w.issuer.KeySet()), "[", useless, 1))
		s := w.server(setting)
		wantCheck(t, s, w.issuer.Token("alice", nil), "")
		if keys, _ := s.keys.held(""); len(keys) != 1 {
			t.Errorf("%d keys are held, want 1", len(keys))
		}
	})
}

func TestKeysOverTLS(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		ca := certtest.NewCA()
		secure := &tls.Config{Certificates: []tls.Certificate{ca.Issue("issuer", "10.0.0.2").TLS()}}
		w.issuer = oauthtest.Serve(t, "https", tls.NewListener(w.listen("10.0.0.2"), secure))
		w.files["/ca"], w.files["/other"] = []byte(ca.PEM), []byte(certtest.NewCA().PEM)
		token := w.issuer.Token("alice", nil)
		wantCheck(t, w.server(jaas(`ssl.truststore.type="PEM" ssl.truststore.location="/ca"`)), token, "")
		wantCheck(t, w.server(jaas(`ssl.truststore.type="PEM" ssl.truststore.location="/other"`)), token, "certificate")
	})
}

func TestExchange(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		s := w.server()
		spell := strings.NewReplacer("|", separator, "TOKEN", w.issuer.Token("a,b", nil))
		for message, fault := range map[string]string{
			"n,,|auth=Bearer TOKEN||":                     "",
			"n,a=a=2Cb,|host=x|auth=bearer  TOKEN|a=b=||": "",
			"n,a=bob,|auth=Bearer TOKEN||":                "may not act",
			"n,a=,|auth=Bearer TOKEN||":                   "framed",
			"p=tls,,|auth=Bearer TOKEN||":                 "framed",
			"n,,|auth=Bearer TOKEN|":                      "framed",
			"n,,|auth=Basic TOKEN||":                      "Bearer",
			"n,,|auth=Bearer x|auth=Bearer TOKEN||":       "one auth",
			"n,,|auth=Bearer TOKEN|a1=b||":                "extension",
			"n,,|a=b||":                                   "no token",
		} {
			reply, login, err := s.Start().Step(t.Context(), []byte(spell.Replace(message)))
			if wantError(t, err, fault); len(reply) > 0 || (login != nil) != (fault == "") {
				t.Errorf("%s gives %q, %v", message, reply, login)
			}
		}

		c := s.Start()
		reply, login, err := c.Step(t.Context(), []byte(spell.Replace("n,,|auth=Bearer x||")))
		if f, ok := errors.AsType[*auth.LoginError](err); !ok || string(f.Challenge) != refusal || login != nil {
			t.Fatalf("a bad token gives %q, %v, %v", reply, login, err)
		}
		// Not even a good token may follow.
		if _, _, err = c.Step(t.Context(), []byte(spell.Replace("n,,|auth=Bearer TOKEN||"))); !errors.As(err, new(*auth.LoginError)) {
			t.Errorf("got %v, want a failure", err)
		}
	})
}

func FuzzServer(f *testing.F) {
	w := newWorld(f)
	w.files["/keys"] = w.issuer.KeySet()
	s := w.server(prefix + "jwks.endpoint.url=file:///keys")
	f.Add([]byte("n,a=alice,\x01auth=Bearer " + w.issuer.Token("alice", nil) + "\x01a=b\x01\x01"))
	f.Add([]byte("n,,\x01auth=Bearer eyJhbGciOiJFUzI1NiJ9.e30.AA\x01\x01"))
	f.Fuzz(func(t *testing.T, message []byte) {
		if _, login, _ := s.Start().Step(t.Context(), message); login != nil && login.Principal != "User:alice" {
			t.Fatalf("%s got in", login.Principal)
		}
		if keys, err := parseKeys(message); err != nil && keys != nil {
			t.Fatal("a bad document gave keys")
		}
	})
}
