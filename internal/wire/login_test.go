package wire_test

import (
	"crypto/tls"
	"encoding/binary"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func stranger(n *tn.Node) *tn.Conn {
	return n.Over(tls.Client(n.Socket("10.0.0.9", 0), tn.ClientTLS()))
}

func shake(c *tn.Conn, version int16, mechanism string) *kmsg.SASLHandshakeResponse {
	return tn.Do[*kmsg.SASLHandshakeResponse](c, &kmsg.SASLHandshakeRequest{Version: version, Mechanism: mechanism})
}

func logIn(c *tn.Conn, user, password string) *kmsg.SASLAuthenticateResponse {
	shake(c, 1, "PLAIN")
	return tn.Do[*kmsg.SASLAuthenticateResponse](c, &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte("\x00" + user + "\x00" + password)})
}

func TestLogins(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		c := stranger(n)
		c.Ping()
		c.Send(kmsg.NewPtrMetadataRequest())
		c.ExpectEnd()
		tn.Equal(t, "an unknown mechanism", *shake(stranger(n), 1, "GSSAPI"),
			kmsg.SASLHandshakeResponse{Version: 1, ErrorCode: kerr.UnsupportedSaslMechanism.Code, SupportedMechanisms: []string{"PLAIN"}})
		began := time.Now()
		tn.Code(t, "a wrong password", logIn(stranger(n), "bob", "guess").ErrorCode, kerr.SaslAuthenticationFailed)
		tn.Equal(t, "the delay", time.Since(began), 100*time.Millisecond)

		bare, token := stranger(n), "\x00bob\x00"+tn.Password("bob")
		shake(bare, 0, "PLAIN")
		bare.SendBytes(append(binary.BigEndian.AppendUint32(nil, uint32(len(token))), token...))
		if frame, err := bare.ReadFrame(); err != nil || len(frame) != 0 {
			t.Fatalf("a bare token got %q, %v", frame, err)
		}
		tn.Do[*kmsg.MetadataResponse](bare, kmsg.NewPtrMetadataRequest())

		c = n.DialAs("bob")
		time.Sleep(time.Minute + time.Second)
		bare.Send(kmsg.NewPtrMetadataRequest())
		bare.ExpectEnd()
		tn.Equal(t, "the new session", logIn(c, "bob", tn.Password("bob")).SessionLifetimeMillis, 60000)
		tn.Code(t, "renewing at once", shake(c, 1, "PLAIN").ErrorCode, kerr.IllegalSaslState)
		time.Sleep(time.Second)
		tn.Code(t, "another principal", logIn(c, "alice", tn.Password("alice")).ErrorCode, kerr.SaslAuthenticationFailed)
		c.ExpectEnd()
	}, tn.Secured("connections.max.reauth.ms=60000")...)
}

func TestABadTokenIsOnRecordBeforeItsChallengeIsAnswered(t *testing.T) {
	keys := filepath.Join(t.TempDir(), "keys")
	if err := os.WriteFile(keys, []byte(`{"keys":[]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.DialAs("bob")
		c, before := stranger(n), n.Metric("klamm_logins_total")
		send := func(token string) *kmsg.SASLAuthenticateResponse {
			return tn.Do[*kmsg.SASLAuthenticateResponse](c, &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte(token)})
		}
		shake(c, 1, "OAUTHBEARER")
		challenge := send("n,,\x01auth=Bearer x\x01\x01")
		tn.Code(t, "the challenge", challenge.ErrorCode, nil)
		tn.Equal(t, "the challenge", string(challenge.SASLAuthBytes), `{"status":"invalid_token"}`)
		tn.Equal(t, "logins so far", n.Metric("klamm_logins_total")-before, 1)
		tn.Code(t, "the answer", send("\x01").ErrorCode, kerr.SaslAuthenticationFailed)
		c.ExpectEnd()
		tn.Equal(t, "logins in all", n.Metric("klamm_logins_total")-before, 1)
	}, tn.Secured("listener.name.plaintext.sasl.enabled.mechanisms=PLAIN,OAUTHBEARER", "sasl.oauthbearer.jwks.endpoint.url=file://"+keys)...)
}

func TestAStrangerSpendsNobodysQuota(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		set := tn.Do[*kmsg.AlterClientQuotasResponse](n.Client(), &kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{
			Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "client-id"}},
			Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "request_percentage", Value: 0.01}},
		}}})
		tn.Code(t, "setting the quota", set.Entries[0].ErrorCode, nil)
		time.Sleep(time.Second)
		c := stranger(n)
		for range 50 {
			c.Ping()
		}
		tn.Equal(t, "bob's throttle time", tn.Do[*kmsg.MetadataResponse](n.DialAs("bob"), &kmsg.MetadataRequest{Version: 12}).ThrottleMillis, 0)
	}, tn.Secured()...)
}

func TestALargeReplyOverTLSOutlastsWriteDeadlines(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		value := strings.Repeat("0123456789", 90_000)
		for range 8 {
			n.Write("t", 0, value)
		}
		fetch := tn.Fetch("t", tn.From(0, 0))
		fetch.MaxBytes, fetch.Topics[0].Partitions[0].PartitionMaxBytes = 16<<20, 16<<20
		n.Client().Send(fetch)
		time.Sleep(5 * time.Second)
		if n.Metric("klamm_reply_memory_bytes") == 0 {
			t.Error("the reply did not have to wait for its reader")
		}
		tn.Equal(t, "records", len(tn.Values(t, n.Client().Fetched().RecordBatches)), 8)
	}, tn.Secured()...)
}

func TestAFloodOfStrangersIsBounded(t *testing.T) {
	const places = 100
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		heap := func() int {
			var stats runtime.MemStats
			synctest.Wait()
			runtime.GC()
			runtime.ReadMemStats(&stats)
			return int(stats.HeapAlloc + stats.StackInuse)
		}
		slow := n.Over(tls.Client(n.Socket(tn.ClientIP, 0), tn.ClientTLS()))
		slow.Ping()
		large := tn.RawFrame(kmsg.SASLHandshake.Int16(), 1, make([]byte, 500<<10))
		before, began := heap(), time.Now()
		for range 2 * places {
			stranger(n).SendBytes(large[:5000])
		}
		each := (heap() - before - 16<<20) / places
		if t.Logf("a stranger holds %d bytes besides the shared budget", each); each > 128<<10 {
			t.Error("that is too much")
		}
		tn.Equal(t, "strangers", n.Metric("klamm_connections_authenticating"), places)
		tn.Equal(t, "clients' memory", n.Metric("klamm_request_memory_bytes"), 0)
		tn.Code(t, "an earlier client", logIn(slow, "bob", tn.Password("bob")).ErrorCode, nil)
		n.DialAs("alice").Ping()
		tn.Equal(t, "the wait", time.Since(began), 0)
		time.Sleep(11 * time.Second)
		tn.Equal(t, "connections", n.Metric("klamm_connections"), 2)
	}, tn.Secured("klamm.connections.max.logins=100")...)
}
