package worker_test

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/connect/worker"
	"github.com/klamm-io/klamm/internal/auth/certs/certtest"
	"github.com/klamm-io/klamm/klammtest"
)

func (a api) as(login string) api {
	return a.with("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(login)))
}

func TestBrowsersAreKeptOut(t *testing.T) {
	a := startAPI(t, apiConfig(t, klammtest.Start(t).Addrs()[0], map[string]string{
		"klamm.rest.allowed.hosts": "proxy.test", "access.control.allow.origin": "https://ui.test", "access.control.allow.methods": "GET,PUT",
	}))
	a.with("Host", "rebound.test:8083").expect("GET /connectors", "", 403, "klamm.rest.allowed.hosts")
	a.with("Host", "proxy.test").expect("GET /connectors", "", 200)
	a.with("Host", "localhost:8083").expect("GET /connectors", "", 200)
	a.with("Content-Type", "text/plain").expect("PUT /connectors/a/config", idleJSON, 415)
	a.with("Origin", "https://other.test").expect("POST /connectors/a/restart", "", 403)
	ui := a.with("Origin", "https://ui.test")
	ui.with("Access-Control-Request-Method", "PUT").expect("OPTIONS /connectors/a/config", "", 204)
	ui.expect("PUT /connectors/a/config", idleJSON, 201)
	ui.expect("DELETE /connectors/a", "", 403)
}

func TestBasicAuthenticationByJAAS(t *testing.T) {
	const extension = "org.apache.kafka.connect.rest.basic.auth.extension."
	users := tempFile(t, "users", "ann: se:cret\nempty=\n")
	t.Setenv("KAFKA_OPTS", "-Djava.security.auth.login.config="+
		tempFile(t, "jaas", fmt.Sprintf("KafkaConnect { %sPropertyFileLoginModule required file=%q; };", extension, users)))
	a := startAPI(t, apiConfig(t, klammtest.Start(t).Addrs()[0], map[string]string{"rest.extension.classes": extension + "BasicAuthSecurityRestExtension"}))
	a.expect("GET /connectors", "", 401)
	for _, login := range []string{"ann:wrong", "ann:", "empty:", "nobody:", "nobody:se:cret"} {
		a.as(login).expect("GET /connectors", "", 401)
	}
	a.as("ann:se:cret").expect("GET /connectors", "", 200)
	if err := os.WriteFile(users, []byte("bob=new"), 0o600); err != nil {
		t.Fatal(err)
	}
	a.as("bob:new").await("GET /connectors", "[]")
	a.as("ann:se:cret").expect("GET /connectors", "", 401)
}

func TestUnsafeSettingsStopTheStart(t *testing.T) {
	t.Setenv("KAFKA_OPTS", "")
	for _, c := range []struct{ key, value, phrase string }{
		{"rest.extension.classes", "com.example.Guard", "the only extension"},
		{"rest.extension.classes", "BasicAuthSecurityRestExtension", "klamm.rest.users.file"},
		{"rest.extension.class", "BasicAuthSecurityRestExtension", "no such key"},
		{"klamm.rest.user.file", "users", "no such key"},
		{"klamm.rest.users.file", "", "is empty"},
		{"klamm.rest.users.file", tempFile(t, "users", "# nobody\n"), "NAME=PASSWORD"},
		{"listeners", "https://127.0.0.1:0", "needs a certificate"},
		{"listeners.https.ssl.client.auth", "required", "no https listener"},
		{"listeners.https.ssl.client.authentication", "required", "not a TLS key"},
	} {
		// None gets as far as to call a broker.
		if _, err := worker.Start(t.Context(), apiConfig(t, "unused.invalid:9092", map[string]string{c.key: c.value})); err == nil || !strings.Contains(err.Error(), c.phrase) {
			t.Errorf("%s=%s: got %v, want %q", c.key, c.value, err, c.phrase)
		}
	}
}

// The second worker is not the leader, so its writes are passed on.
func TestSecuredWorkersForward(t *testing.T) {
	broker, ca := klammtest.Start(t, klammtest.WithConfig("group.initial.rebalance.delay.ms", "0")).Addrs()[0], certtest.NewCA()
	own := ca.Issue("worker", "127.0.0.1")
	config := apiConfig(t, broker, map[string]string{
		"group.id": "g", "exactly.once.source.support": "enabled",
		"listeners": "https://127.0.0.1:0", "klamm.rest.users.file": tempFile(t, "users", "ann=secret"),
		"listeners.https.ssl.client.auth":   "required",
		"listeners.https.ssl.keystore.type": "PEM", "listeners.https.ssl.keystore.location": tempFile(t, "own", own.Key+own.Cert),
		"listeners.https.ssl.truststore.type": "PEM", "listeners.https.ssl.truststore.location": tempFile(t, "ca", ca.PEM),
	})
	config.Connectors = []map[string]string{{"name": "given", "connector.class": "Idle"}}
	leader := startAPI(t, config)
	config.Connectors = []map[string]string{{"name": "given", "connector.class": "Idle", "size": "2"}, {"name": "second", "connector.class": "Idle"}}
	follower := startAPI(t, config)

	secure := &tls.Config{RootCAs: ca.Pool()}
	follower.client.Transport = &http.Transport{TLSClientConfig: secure.Clone()}
	if status, _, err := follower.as("ann:secret").do("GET /", ""); err == nil {
		t.Errorf("a client with no certificate got a %d", status)
	}
	secure.Certificates = []tls.Certificate{ca.Issue("ann").TLS()}
	leader.client.Transport = &http.Transport{TLSClientConfig: secure, DisableKeepAlives: true}
	follower.client = leader.client

	leader.expect("PUT /connectors/given/fence", "", 401)
	leader.as("ann:secret").expect("PUT /connectors/given/fence", "", 403)
	leader.as("ann:secret").expect("POST /connectors/given/tasks", "[]", 403)
	leader.with("X-Connect-Authorization", fmt.Sprint(time.Now().Unix(), ".00")).expect("GET /connectors", "", 403)
	leader.as("ann:secret").expect("GET /connectors/given/config", "", 200, `"size":"2"`)
	follower = follower.as("ann:secret")
	follower.await("GET /connectors/given/status", taskRunning)
	follower.await("GET /connectors/second/status", taskRunning)
	follower.expect("DELETE /connectors/given?forward=false", "", 409, "momentarily")
	lifeOfAConnector(follower)
}
