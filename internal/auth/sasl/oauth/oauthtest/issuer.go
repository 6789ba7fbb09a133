// Package oauthtest is an identity provider for tests. It publishes a key set, and
// gives tokens to clients that know their secret.
package oauthtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"maps"
	"net"
	"net/http"
	"net/url"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

// What an Issuer's tokens say, unless a test changes it.
const (
	Name     = "https://issuer.test"
	Audience = "klamm"
	Life     = time.Hour
)

// The paths that an Issuer serves.
const (
	KeysPath  = "/keys"
	TokenPath = "/token"
)

// Secret returns the secret of a client. Any client id is known, and is its tokens' subject.
func Secret(client string) string { return client + "-secret" }

// Issuer is safe for concurrent use.
type Issuer struct {
	// URL has no path.
	URL string

	t  testing.TB
	mu sync.Mutex
	// keys are all published, and the last one signs.
	keys     []jose.JSONWebKey
	down     bool
	requests map[string]int
	form     url.Values
}

// Serve runs an issuer on a listener until the test ends. scheme is https if the listener is TLS.
func Serve(t testing.TB, scheme string, listener net.Listener) *Issuer {
	i := &Issuer{URL: scheme + "://" + listener.Addr().String(), t: t, requests: map[string]int{}}
	i.Rotate()
	server := &http.Server{Handler: http.HandlerFunc(i.answer), ReadHeaderTimeout: time.Minute}
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	t.Cleanup(func() {
		_ = server.Close()
		serving.Wait()
	})
	return i
}

// Rotate signs with a new key from now on.
func (i *Issuer) Rotate() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		i.t.Fatal(err)
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.keys = append(i.keys, jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: string(jose.ES256), Use: "sig"})
}

// Revoke stops publishing every key but the newest.
func (i *Issuer) Revoke() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.keys = i.keys[len(i.keys)-1:]
}

// SetDown makes every answer a 503, or stops that.
func (i *Issuer) SetDown(down bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.down = down
}

// Requests counts the requests for a path.
func (i *Issuer) Requests(path string) int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.requests[path]
}

// LastForm returns the last request for a token.
func (i *Issuer) LastForm() url.Values {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.form
}

// KeySet returns the published document.
func (i *Issuer) KeySet() []byte {
	i.mu.Lock()
	defer i.mu.Unlock()
	var set jose.JSONWebKeySet
	for _, key := range i.keys {
		set.Keys = append(set.Keys, key.Public())
	}
	document, err := json.Marshal(set)
	if err != nil {
		i.t.Error(err)
	}
	return document
}

// Token returns a good token, but for the changes to its claims. A nil removes a claim.
func (i *Issuer) Token(subject string, changes map[string]any) string {
	now := time.Now()
	claims := map[string]any{"iss": Name, "aud": Audience, "sub": subject, "iat": now.Unix(), "exp": now.Add(Life).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	i.mu.Lock()
	defer i.mu.Unlock()
	var token string
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: i.keys[len(i.keys)-1]}, nil)
	if err == nil {
		token, err = jwt.Signed(signer).Claims(claims).Serialize()
	}
	if err != nil {
		i.t.Error(err)
	}
	return token
}

func (i *Issuer) answer(w http.ResponseWriter, r *http.Request) {
	_ = r.ParseForm() // A bad form has no grant.
	i.mu.Lock()
	i.requests[r.URL.Path]++
	if r.URL.Path == TokenPath {
		i.form = r.PostForm
	}
	down := i.down
	i.mu.Unlock()
	client, secret, _ := r.BasicAuth()
	w.Header().Set("Content-Type", "application/json")
	switch {
	case down:
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.URL.Path == KeysPath:
		_, _ = w.Write(i.KeySet())
	case r.URL.Path != TokenPath:
		w.WriteHeader(http.StatusNotFound)
	case r.PostForm.Get("grant_type") != "client_credentials" || subtle.ConstantTimeCompare([]byte(secret), []byte(Secret(client))) != 1:
		w.WriteHeader(http.StatusUnauthorized)
		_, _ = w.Write([]byte(`{"error":"invalid_client"}`))
	default:
		_ = json.NewEncoder(w).Encode(map[string]any{"access_token": i.Token(client, nil), "token_type": "Bearer", "expires_in": Life.Seconds()})
	}
}
