package metadata

import (
	"crypto/hmac"
	"crypto/sha512"
	"iter"
	"slices"
	"time"

	"github.com/klamm-io/klamm/internal/metadata/metapb"
)

// Token is a delegation token. Its principals have the form TYPE:NAME.
type Token struct {
	ID               string
	Owner, Requester string
	Renewers         []string
	// The times are in Unix milliseconds. A renewal can move ExpiresMs up to MaxMs.
	IssuedMs, ExpiresMs, MaxMs int64
}

// HMAC is the token's password, once in base64.
func (t *Token) HMAC(secret string) []byte { return ScramSHA512.HMAC([]byte(secret), t.ID) }

// Expired reports whether the token has ended, though the image may still have it.
func (t *Token) Expired(now time.Time) bool { return t.ExpiresMs < now.UnixMilli() }

// RenewableBy reports whether a principal may renew or expire the token.
func (t *Token) RenewableBy(principal string) bool {
	return principal == t.Owner || slices.Contains(t.Renewers, principal)
}

// Concerns reports whether the token names a principal in any role.
func (t *Token) Concerns(principal string) bool {
	return principal == t.Requester || t.RenewableBy(principal)
}

// Token returns the token with an id, or nil.
func (m *Image) Token(id string) *Token {
	t, _ := m.tokens.Get([]byte(id))
	return t
}

// TokenByHMAC returns a token or nil. It tries them all, since no HMAC is stored.
func (m *Image) TokenByHMAC(secret string, wanted []byte) *Token {
	h, sum := hmac.New(sha512.New, []byte(secret)), make([]byte, 0, sha512.Size)
	for t := range m.Tokens() {
		h.Reset()
		h.Write([]byte(t.ID))
		if hmac.Equal(h.Sum(sum), wanted) {
			return t
		}
	}
	return nil
}

// Tokens yields the tokens in order of id.
func (m *Image) Tokens() iter.Seq[*Token] {
	return func(yield func(*Token) bool) {
		m.tokens.Root().Walk(func(_ []byte, t *Token) (stop bool) { return !yield(t) })
	}
}

// TokenCount includes the expired tokens that have not been removed.
func (m *Image) TokenCount() int { return m.tokens.Len() }

// TokenRecord adds or replaces a token.
func TokenRecord(t *Token) *Record {
	r := &metapb.DelegationToken{
		Id: t.ID, Owner: []byte(t.Owner), Requester: []byte(t.Requester), IssuedMs: t.IssuedMs, ExpiresMs: t.ExpiresMs, MaxMs: t.MaxMs,
	}
	for _, renewer := range t.Renewers {
		r.Renewers = append(r.Renewers, []byte(renewer))
	}
	return &Record{Kind: &metapb.Record_DelegationToken{DelegationToken: r}}
}

// RemovedTokenRecord removes a token.
func RemovedTokenRecord(id string) *Record {
	return &Record{Kind: &metapb.Record_RemovedDelegationToken{RemovedDelegationToken: &metapb.RemovedDelegationToken{Id: id}}}
}

func (e *editor) token(r *metapb.DelegationToken) {
	t := &Token{
		ID: r.GetId(), Owner: string(r.GetOwner()), Requester: string(r.GetRequester()),
		IssuedMs: r.GetIssuedMs(), ExpiresMs: r.GetExpiresMs(), MaxMs: r.GetMaxMs(),
	}
	for _, renewer := range r.GetRenewers() {
		t.Renewers = append(t.Renewers, string(renewer))
	}
	e.Image.tokens, _, _ = e.Image.tokens.Insert([]byte(t.ID), t)
}
