package controller

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
)

// commit applies a decision by way of a snapshot, which must therefore hold all of it.
func commit[R any](t *testing.T, s *State, request Decision[R]) R {
	t.Helper()
	records, result := request.Decide(*s)
	change, err := s.Image.Apply(s.Image.Version+1, records)
	if err != nil {
		t.Fatal(err)
	}
	snapshot, err := change.Image.EncodeSnapshot()
	var decoding error
	if s.Image, decoding = metadata.DecodeSnapshot(snapshot); err != nil || decoding != nil {
		t.Fatal(err, decoding)
	}
	return result
}

func securedState(t *testing.T, settings ...string) *State {
	s := stateWith(t, metadata.LevelRecord(metadata.LevelSecured))
	var overrides []config.Override
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		overrides = append(overrides, config.Override{Key: key, Value: value})
	}
	s.Settings = settingsWith(t, overrides...)
	return &s
}

func wantError(t *testing.T, what string, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func setCredential(user string, mechanism metadata.ScramMechanism, iterations int32) CredentialChange {
	return CredentialChange{User: user, Mechanism: mechanism, Iterations: iterations, Salt: []byte("s"), SaltedPassword: []byte("p")}
}

func TestUsersSucceedOrFailAlone(t *testing.T) {
	s := securedState(t)
	results := commit(t, s, AlterUsers{
		setCredential("a", 1, 4096), setCredential("b", 2, 16384), setCredential("c", 1, 4095), setCredential("d", 1, 16385), setCredential("e", 3, 4096),
		setCredential("", 1, 4096), setCredential("twice", 1, 4096), setCredential("twice", 2, 4096),
		{User: "f", Mechanism: 1, Remove: true}, {User: "g", Mechanism: 1, Iterations: 4096},
	})
	for i, want := range []error{
		nil, nil, kerr.UnacceptableCredential, kerr.UnacceptableCredential, kerr.UnsupportedSaslMechanism,
		kerr.UnacceptableCredential, kerr.DuplicateResource, kerr.DuplicateResource, kerr.ResourceNotFound, kerr.UnacceptableCredential,
	} {
		wantError(t, "change "+strconv.Itoa(i), results[i], want)
	}
	if users := strings.Join(s.Image.ScramUsers(), ","); users != "a,b" {
		t.Errorf("the users are %s", users)
	}
	old := stateWith(t)
	wantError(t, "an old level", commit(t, &old, AlterUsers{setCredential("a", 1, 4096)})[0], kerr.UnsupportedVersion)
}

func TestSeedsAreWrittenOnceAndBeforeAnyOtherUser(t *testing.T) {
	s := securedState(t, "klamm.scram.initial.users=SCRAM-SHA-256=[name=admin,password=p]")
	wantError(t, "a first user", commit(t, s, AlterUsers{setCredential("a", 1, 4096)})[0], nil)
	removals := commit(t, s, AlterUsers{{User: "admin", Mechanism: 1, Remove: true}, {User: "a", Mechanism: 1, Remove: true}})
	wantError(t, "removing both and seeding again", cmp.Or(removals[0], removals[1], commit(t, s, SeedUsers{})), nil)
	if users := s.Image.ScramUsers(); len(users) > 0 {
		t.Errorf("%v came back", users)
	}
}

func TestATokensLife(t *testing.T) {
	s := securedState(t, "delegation.token.expiry.time.ms=100", "delegation.token.max.lifetime.ms=1000")
	at := time.UnixMilli
	token := commit(t, s, CreateToken{Owner: "User:o", Requester: "User:q", Renewers: []string{"User:r"}, LifeMs: math.MaxInt64, Now: at(0)}).Token
	if token.ExpiresMs != 100 || token.MaxMs != 1000 {
		t.Fatalf("got %+v", token)
	}
	for i, step := range []struct {
		request Decision[TokenResult]
		expires int64
		err     error
	}{
		{RenewToken{"other", "User:o", -1, at(1)}, 100, kerr.DelegationTokenNotFound},
		{RenewToken{token.ID, "User:q", -1, at(1)}, 100, kerr.DelegationTokenOwnerMismatch},
		{ExpireToken{token.ID, "User:x", -1, at(1)}, 100, kerr.DelegationTokenOwnerMismatch},
		{RenewToken{token.ID, "User:r", 500, at(100)}, 200, nil},
		{RenewToken{token.ID, "User:o", 10, at(100)}, 110, nil},
		{ExpireToken{token.ID, "User:o", math.MaxInt64, at(100)}, 1000, nil},
		{RenewToken{token.ID, "User:o", -1, at(950)}, 1000, nil},
		{RenewToken{token.ID, "User:o", -1, at(1001)}, 1000, kerr.DelegationTokenExpired},
		{ExpireToken{token.ID, "User:o", 0, at(1001)}, 1000, kerr.DelegationTokenExpired},
	} {
		wantError(t, "step "+strconv.Itoa(i), commit(t, s, step.request).Err, step.err)
		if got := s.Image.Token(token.ID).ExpiresMs; got != step.expires {
			t.Errorf("after step %d it expires at %d, want %d", i, got, step.expires)
		}
	}
	later := commit(t, s, CreateToken{Owner: "User:o", Now: at(1000)}).Token
	if swept := commit(t, s, SweepTokens{at(1001)}); swept != 1 || s.Image.Token(token.ID) != nil {
		t.Errorf("swept %d", swept)
	}
	if result := commit(t, s, ExpireToken{later.ID, "User:o", -1, at(1002)}); result.Token.ExpiresMs != 1002 || s.Image.TokenCount() != 0 {
		t.Errorf("got %+v", result)
	}
}

func TestTokensAreBounded(t *testing.T) {
	records := []*metadata.Record{metadata.LevelRecord(metadata.LevelSecured)}
	for i := range maxTokensPerOwner {
		records = append(records, metadata.TokenRecord(&metadata.Token{ID: strconv.Itoa(i), Owner: "User:greedy"}))
	}
	s := stateWith(t, records...)
	for _, test := range []struct {
		request CreateToken
		want    error
	}{
		{CreateToken{Owner: "User:o"}, nil},
		{CreateToken{Owner: "User:greedy"}, kerr.PolicyViolation},
		{CreateToken{Owner: "Group:o"}, kerr.InvalidPrincipalType},
		{CreateToken{Owner: "User:o", Renewers: []string{"Group:r"}}, kerr.InvalidPrincipalType},
		{CreateToken{Owner: "User:" + strings.Repeat("o", maxTokenNameBytes)}, kerr.InvalidRequest},
	} {
		_, result := test.request.Decide(s)
		wantError(t, test.request.Owner[:6], result.Err, test.want)
	}
}

// The figures are the second case of RFC 4231.
func TestATokensHMACIsSHA512OfItsID(t *testing.T) {
	token := &metadata.Token{ID: "what do ya want for nothing?"}
	want, _ := hex.DecodeString("164b7a7bfcf819e2e395fbe73b56e0a387bd64222e831fd610270cd7ea2505549758bf75c05a994a6d034f65f8f0e6fdcaeab1a34d4a6b4b636e070a38bce737")
	image := stateWith(t, metadata.LevelRecord(metadata.LevelSecured), metadata.TokenRecord(token)).Image
	if !bytes.Equal(token.HMAC("Jefe"), want) || image.TokenByHMAC("Jefe", want) == nil || image.TokenByHMAC("other", want) != nil {
		t.Errorf("got %x", token.HMAC("Jefe"))
	}
}
