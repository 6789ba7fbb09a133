package gssapi

import (
	"bytes"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jcmturner/gokrb5/v8/crypto"
	krbgss "github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/types"
)

func TestMutualLogin(t *testing.T) {
	for _, cipher := range []int32{aes, etypeID.AES128_CTS_HMAC_SHA1_96, etypeID.AES128_CTS_HMAC_SHA256_128} {
		r := newRealm(t, cipher)
		if login, err := r.login(r.ticket("alice/laptop", service, time.Now())); err != nil || login.Principal != "User:alice" {
			t.Errorf("cipher %d: %v, %v", cipher, login, err)
		}
	}
}

func TestClientRefusesAReplyToAnotherLogin(t *testing.T) {
	r := newRealm(t, aes)
	_, token, _ := initiate(r.ticket("alice", service, time.Now()))
	reply, _, err := r.server.Start().Step(t.Context(), token)
	r.must(err)
	other, _, _ := initiate(r.ticket("alice", service, time.Now()))
	_, _, err = other.Challenge(reply)
	wantError(t, err, "did not prove")
}

func TestRefusals(t *testing.T) {
	r, now := newRealm(t, aes), time.Now()
	good := r.ticket("alice", service, now)
	for fault, token := range map[string][]byte{
		"expired":         r.oneWay(r.ticket("alice", service, now.Add(-66*time.Minute)), nil),
		"not valid yet":   r.oneWay(r.ticket("alice", service, now.Add(6*time.Minute)), nil),
		"ticket is for":   r.oneWay(r.ticket("alice", "http/broker", now), nil),
		"no rule":         r.oneWay(r.ticket("alice@AWAY.TEST", service, now), nil),
		"open the ticket": r.oneWay(newRealm(t, aes).ticket("alice", service, now), nil),
		"open the authen": r.oneWay(&ticket{good.client, good.sealed, newKey(aes)}, nil),
		"another client":  r.oneWay(good, func(a *types.Authenticator) { a.CName.NameString = []string{"admin"} }),
		"names another":   r.oneWay(good, func(a *types.Authenticator) { a.CRealm = "AWAY.TEST" }),
		"clock":           r.oneWay(good, func(a *types.Authenticator) { a.CTime = a.CTime.Add(6 * time.Minute) }),
		"not GSSAPI's":    r.oneWay(good, func(a *types.Authenticator) { a.Cksum.Checksum = []byte{1} }),
		"only AES":        r.oneWay(good, func(a *types.Authenticator) { a.SubKey = newKey(etypeID.RC4_HMAC) }),
		"limit":           make([]byte, maxTokenBytes+1),
		"that was due":    nil,
		"malformed":       r.oneWay(truncated(good), nil),
	} {
		c := r.server.Start()
		_, _, err := c.Step(t.Context(), token)
		wantError(t, err, fault)
		_, _, err = c.Step(t.Context(), r.oneWay(good, nil))
		wantError(t, err, "out of turn")
	}
}

// truncated makes the library panic.
func truncated(t *ticket) *ticket {
	short := *t
	short.sealed.EncPart.Cipher = []byte{1}
	return &short
}

// The library's own wrap tokens are the other side here.
func TestSecurityLayerAndActingAs(t *testing.T) {
	r, subkey := newRealm(t, aes), newKey(aes)
	signed := func(choice string) []byte {
		token, err := krbgss.NewInitiatorWrapToken([]byte(choice), subkey)
		r.must(err)
		message, err := token.Marshal()
		r.must(err)
		return message
	}
	rotated := signed(noLayer)
	rotated = slices.Concat(rotated[:16], rotated[20:], rotated[16:20])
	rotated[7] = 12
	header := []byte{5, 4, wrapSealed, 0xff, 0, 2, 15: 0}
	hidden, err := crypto.GetEncryptedData(slices.Concat([]byte(noLayer+"xx"), header), subkey, keyusage.GSSAPI_INITIATOR_SEAL, 0)
	r.must(err)

	for _, c := range []struct {
		choice []byte
		fault  string
	}{
		{signed(noLayer), ""}, {rotated, ""}, {append(header, hidden.Cipher...), ""},
		{signed(noLayer + "alice"), ""}, {signed(noLayer + "alice@" + home), ""}, {signed(noLayer + "admin"), "may not act"},
		{signed("\x04\x00\x10\x00"), "security layer"}, {signed("\x01"), "security layer"},
		{bytes.Replace(signed(noLayer+"admin"), []byte("admin"), []byte("alice"), 1), "wrap token"},
		{append([]byte{5, 4, 0, 0xff, 15: 0}, noLayer...), "wrap token"},
		{nil, "wrap token"}, // Stands for the server's own offer, sent back.
	} {
		conversation := r.server.Start()
		reply, _, err := conversation.Step(t.Context(), r.oneWay(r.ticket("alice", service, time.Now()), func(a *types.Authenticator) { a.SubKey = subkey }))
		r.must(err)
		var offer krbgss.WrapToken
		r.must(offer.Unmarshal(reply, true))
		if ok, err := offer.Verify(subkey, keyusage.GSSAPI_ACCEPTOR_SEAL); !ok || string(offer.Payload) != noLayer {
			t.Fatalf("the offer is %q: %v", offer.Payload, err)
		}
		if c.choice == nil {
			c.choice = reply
		}
		_, login, err := conversation.Step(t.Context(), c.choice)
		if wantError(t, err, c.fault); (login != nil) != (c.fault == "") {
			t.Errorf("%q gives %v", c.choice, login)
		}
	}
}

func TestReplays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRealm(t, aes)
		r.server.replays.limit = 1
		alice := r.ticket("alice", service, time.Now())
		send := func(token []byte, fault string) {
			t.Helper()
			_, _, err := r.server.Start().Step(t.Context(), token)
			wantError(t, err, fault)
		}
		token := r.oneWay(alice, nil)
		send(token, "")
		time.Sleep(5 * time.Minute)
		send(token, "used before")
		send(r.oneWay(alice, nil), "too many")
		_, err := r.login(alice)
		wantError(t, err, "")
		time.Sleep(sweepPeriod)
		send(token, "clock")
		send(r.oneWay(alice, nil), "")
	})
}

func TestKeytabIsFollowed(t *testing.T) {
	r := newRealm(t, aes)
	old := r.ticket("alice", service, time.Now())
	r.rekey(aes)
	_, err := r.login(old)
	wantError(t, err, "does not open")
	_, err = r.login(r.ticket("alice", service, time.Now()))
	wantError(t, err, "")

	_, err = NewServer(mechanism("kafka/elsewhere"), r.env)
	wantError(t, err, "no key of kafka/elsewhere@"+home)
	r.files["/keytab"] = r.files["/keytab"][:len(r.files["/keytab"])-9]
	if _, err = r.login(old); err == nil || err.Error() != "the keytab /keytab is malformed or empty" {
		t.Errorf("got %q, which should quote nothing of the file", err)
	}
}

func TestWalletOutlastsTheKDC(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fault error
		w := &wallet{keep: time.Minute, held: map[string]heldTicket{}, fetch: func(string) (*ticket, error) { return &ticket{}, fault }}
		get := func() *ticket {
			got, err := w.get(t.Context(), service)
			wantError(t, err, "")
			return got
		}
		first := get()
		if get() != first {
			t.Error("the ticket was not kept")
		}
		time.Sleep(time.Minute)
		second := get()
		time.Sleep(time.Minute)
		if fault = errors.New("no KDC"); second == first || get() != second {
			t.Error("the ticket should be renewed, and then serve while the KDC is away")
		}
		_, err := w.get(t.Context(), "kafka/other")
		wantError(t, err, "no KDC")
	})
}

func FuzzServer(f *testing.F) {
	r := newRealm(f, aes)
	r.server.replays.limit = maxReplays
	alice := r.ticket("alice", service, time.Now())
	f.Add(r.oneWay(alice, nil))
	f.Add([]byte{5, 4, wrapSealed, 0xff, 20: 0})
	f.Fuzz(func(t *testing.T, token []byte) {
		r.t = t
		// As the first message and as the last, for which nobody here has the key.
		for _, tokens := range [][][]byte{{token, token}, {r.oneWay(alice, nil), token}} {
			c := r.server.Start()
			for _, token := range tokens {
				if _, login, _ := c.Step(t.Context(), token); login != nil {
					t.Fatalf("%s got in", login.Principal)
				}
			}
		}
	})
}
