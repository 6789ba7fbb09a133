package oauth

import (
	"crypto/rand"
	"io/fs"
	"log/slog"
	"net"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/sasl/oauth/oauthtest"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/sim/simnet"
)

const prefix = "sasl.oauthbearer."

// world is an issuer on a simulated network, and some files.
type world struct {
	t      testing.TB
	net    *simnet.Network
	issuer *oauthtest.Issuer
	files  map[string][]byte
	env    auth.Env
}

func newWorld(t testing.TB) *world {
	w := &world{t: t, net: simnet.New(), files: map[string][]byte{}}
	w.issuer = oauthtest.Serve(t, "http", w.listen("10.0.0.1"))
	w.env = auth.Env{
		Dial: w.net.Host("10.0.0.9").Process().Dial, Random: rand.Reader, Logger: slog.New(slog.DiscardHandler),
		ReadFile: func(name string) ([]byte, error) {
			if content, ok := w.files[name]; ok {
				return content, nil
			}
			return nil, fs.ErrNotExist
		},
	}
	return w
}

func inWorld(t *testing.T, test func(t *testing.T, w *world)) {
	synctest.Test(t, func(t *testing.T) { test(t, newWorld(t)) })
}

func (w *world) listen(ip string) net.Listener {
	listener, err := w.net.Host(ip).Listen(ip + ":8000")
	if err != nil {
		w.t.Fatal(err)
	}
	return listener
}

func (w *world) mechanism(settings ...string) config.Mechanism {
	properties := map[string]string{
		"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "OAUTHBEARER",
		prefix + "jwks.endpoint.url": w.issuer.URL + oauthtest.KeysPath, prefix + "token.endpoint.url": w.issuer.URL + oauthtest.TokenPath,
		prefix + "expected.issuer": oauthtest.Name, prefix + "expected.audience": "other," + oauthtest.Audience,
	}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		properties[name] = value
	}
	client, err := config.ParseClient(properties)
	if err != nil {
		w.t.Fatal(err)
	}
	return client.SASL
}

func (w *world) server(settings ...string) *Server {
	s, err := NewServer(w.mechanism(settings...), w.env)
	if err != nil {
		w.t.Fatal(err)
	}
	w.t.Cleanup(s.Close)
	return s
}

func jaas(options string) string {
	return "sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required " + options + ";"
}

// wantError takes an empty text for no error.
func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || (err != nil && !strings.Contains(err.Error(), text)) {
		t.Errorf("got the error %v, want %q", err, text)
	}
}

func wantCheck(t testing.TB, s *Server, token, text string) {
	t.Helper()
	_, err := s.Check(t.Context(), token)
	wantError(t, err, text)
}
