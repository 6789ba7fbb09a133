package gssapi

import (
	"crypto/rand"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/jcmturner/gokrb5/v8/messages"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/config"
)

const (
	home    = "HOME.TEST"
	service = "kafka/broker"
	aes     = etypeID.AES256_CTS_HMAC_SHA1_96
)

// realm stands in for a KDC: it holds the service's keys, and mints tickets with them.
type realm struct {
	t      testing.TB
	table  *keytab.Keytab
	files  map[string][]byte
	env    auth.Env
	server *Server
}

func newRealm(t testing.TB, cipher int32) *realm {
	r := &realm{t: t, files: map[string][]byte{"/krb5.conf": []byte("[libdefaults]\ndefault_realm = " + home)}}
	r.env = auth.Env{Random: rand.Reader, ReadFile: func(name string) ([]byte, error) {
		if content, ok := r.files[name]; ok {
			return content, nil
		}
		return nil, fs.ErrNotExist
	}}
	r.rekey(cipher)
	var err error
	r.server, err = NewServer(mechanism(service), r.env)
	r.must(err)
	r.server.replays = &replayCache{limit: 100}
	return r
}

func mechanism(principal string) config.Mechanism {
	return config.Mechanism{
		JAAS:     config.JAAS{Module: "Krb5LoginModule", Options: map[string]string{"keyTab": "/keytab", "principal": principal}},
		Kerberos: config.Kerberos{ConfigFile: "/krb5.conf", NameRules: []string{"DEFAULT"}},
	}
}

func (r *realm) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// rekey replaces the keytab. It also has the key of another service.
func (r *realm) rekey(cipher int32) {
	r.table = keytab.New()
	// Deriving a key from a password is slow but for RC4, so take that entry and swap its key.
	for i, principal := range []string{service, "http/broker"} {
		r.must(r.table.AddEntry(principal, home, "x", time.Now(), 1, etypeID.RC4_HMAC))
		r.table.Entries[i].Key = newKey(cipher)
	}
	var err error
	r.files["/keytab"], err = r.table.Marshal()
	r.must(err)
}

func newKey(cipher int32) types.EncryptionKey {
	key := types.EncryptionKey{KeyType: cipher, KeyValue: make([]byte, 16)}
	if cipher == aes || cipher == etypeID.AES256_CTS_HMAC_SHA384_192 {
		key.KeyValue = make([]byte, 32)
	}
	_, _ = rand.Read(key.KeyValue)
	return key
}

// ticket lasts an hour from start.
func (r *realm) ticket(client, target string, start time.Time) *ticket {
	who, err := parseName(client, home)
	r.must(err)
	start = start.UTC()
	sealed, key, err := messages.NewTicket(types.NewPrincipalName(1, who.local()), who.realm, types.NewPrincipalName(1, target), home,
		types.NewKrbFlags(), r.table, r.table.Entries[0].Key.KeyType, 1, start, start, start.Add(time.Hour), start.Add(time.Hour))
	r.must(err)
	return &ticket{who, sealed, key}
}

// login runs our client against our server.
func (r *realm) login(t *ticket) (*auth.Login, error) {
	session, token, err := initiate(t)
	r.must(err)
	for c := r.server.Start(); ; {
		reply, login, err := c.Step(r.t.Context(), token)
		if login != nil || err != nil {
			return login, err
		}
		_, token, err = session.Challenge(reply)
		r.must(err)
	}
}

// oneWay returns an AP-REQ that does not ask the server to prove itself, as Go's clients send.
func (r *realm) oneWay(t *ticket, change func(*types.Authenticator)) []byte {
	proof, err := types.NewAuthenticator(t.client.realm, types.NewPrincipalName(1, t.client.local()))
	r.must(err)
	proof.Cksum = types.Checksum{CksumType: 0x8003, Checksum: []byte{0: 16, 20: 48, 23: 0}}
	if change != nil {
		change(&proof)
	}
	request, err := messages.NewAPReq(t.sealed, t.key, proof)
	r.must(err)
	message, err := request.Marshal()
	r.must(err)
	return frame(idRequest, message)
}

// wantError takes an empty text for no error.
func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if (err == nil) != (text == "") || (err != nil && !strings.Contains(err.Error(), text)) {
		t.Errorf("got the error %v, want %q", err, text)
	}
}
