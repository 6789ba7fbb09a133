package oauth

import (
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"
	fsasl "github.com/twmb/franz-go/pkg/sasl"

	"github.com/klamm-io/klamm/internal/auth/certs/certtest"
	"github.com/klamm-io/klamm/internal/auth/sasl/oauth/oauthtest"
)

func (w *world) client(settings ...string) fsasl.Mechanism {
	c, err := NewClient(w.mechanism(settings...), w.env)
	if err != nil {
		w.t.Fatal(err)
	}
	return c
}

func greet(t *testing.T, c fsasl.Mechanism, fault string) string {
	t.Helper()
	_, message, err := c.Authenticate(t.Context(), "broker:9092")
	wantError(t, err, fault)
	return string(message)
}

func TestClientKeepsAndRenewsItsToken(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client(jaas(`clientId="alice" clientSecret="alice-secret" scope="a b" extension_cluster="one"`))
		first := greet(t, c, "")
		_, login, err := w.server().Start().Step(t.Context(), []byte(first))
		if err != nil || login.Principal != "User:alice" || !strings.Contains(first, "cluster=one") || w.issuer.LastForm().Get("scope") != "a b" {
			t.Fatalf("got %v, %v from the form %v", login, err, w.issuer.LastForm())
		}
		time.Sleep(47 * time.Minute)
		if greet(t, c, "") != first {
			t.Error("the token was renewed early")
		}
		time.Sleep(5 * time.Minute)
		second := greet(t, c, "")
		if second == first {
			t.Error("the token was not renewed")
		}

		w.issuer.SetDown(true)
		time.Sleep(55 * time.Minute)
		if one, two := greet(t, c, ""), greet(t, c, ""); one != second || two != second || w.issuer.Requests(oauthtest.TokenPath) != 3 {
			t.Error("the old token should serve, without a request for each login")
		}
		time.Sleep(6 * time.Minute)
		greet(t, c, "503")
		time.Sleep(time.Minute)
		time.AfterFunc(2*time.Second, func() { w.issuer.SetDown(false) })
		greet(t, c, "")
	})
}

func TestClientFaults(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		// The keys win over the JAAS options.
		greet(t, w.client(jaas(`clientId="alice" clientSecret="alice-secret"`), prefix+"client.credentials.client.secret=x"), "invalid_client")
		if n := w.issuer.Requests(oauthtest.TokenPath); n != 1 {
			t.Errorf("a wrong secret was tried %d times", n)
		}
		for setting, fault := range map[string]string{
			prefix + "token.endpoint.url=":  "unsigned",
			jaas(`clientId="alice"`):        "clientSecret",
			jaas(`extension_auth="x"`):      "other than auth",
			prefix + "assertion.file=/none": "assertion.file",
			prefix + "jwt.retriever.class=org.apache.kafka.common.security.oauthbearer.FileJwtRetriever": "cannot use",
		} {
			_, err := NewClient(w.mechanism(setting), w.env)
			wantError(t, err, fault)
		}
	})
}

func TestClientFollowsAFile(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		c := w.client(prefix + "token.endpoint.url=file:/token")
		for _, token := range []string{"one", "two"} {
			w.files["/token"] = []byte(token + "\n")
			if got := greet(t, c, ""); !strings.Contains(got, "Bearer "+token+separator) {
				t.Errorf("got %q", got)
			}
		}
		w.files["/token"] = []byte("a\x01b=c")
		greet(t, c, "one word")
	})
}

func TestAssertions(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		pair := certtest.NewCA().Issue("alice")
		w.files["/key"], w.files["/template"] = []byte(pair.Key), []byte(`{"header":{"kid":"k1"},"payload":{"sub":"alice"}}`)
		const p = prefix + "assertion."
		for grant, field := range map[string]string{"Default": "client_assertion", "JwtBearer": "assertion"} {
			// The issuer knows only secrets, but keeps the form.
			greet(t, w.client(prefix+"jwt.retriever.class=org.apache.kafka.common.security.oauthbearer."+grant+"JwtRetriever",
				p+"private.key.file=/key", p+"algorithm=ES256", p+"template.file=/template", p+"claim.iss=me", p+"claim.jti.include=true"), "401")
			token, err := jwt.ParseSigned(w.issuer.LastForm().Get(field), algorithms)
			if err != nil {
				t.Fatal(err)
			}
			var claims jwt.Claims
			wantError(t, token.Claims(pair.TLS().Leaf.PublicKey, &claims), "")
			wantError(t, claims.Validate(jwt.Expected{Issuer: "me", Subject: "alice"}), "")
			if token.Headers[0].KeyID != "k1" || claims.ID == "" || time.Until(claims.Expiry.Time()).Round(time.Minute) != 5*time.Minute {
				t.Errorf("got %+v, %+v", token.Headers[0], claims)
			}
		}
		_, err := NewClient(w.mechanism(p+"private.key.file=/key"), w.env)
		wantError(t, err, "does not suit")
	})
}
