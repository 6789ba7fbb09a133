package web

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/internal/admin"
)

const (
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	csrfField = "csrf"
)

// ServeHTTP implements http.Handler.
func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", contentPolicy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cache-Control", "no-store")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cross-Origin-Opener-Policy", "same-origin")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	switch host := (&url.URL{Host: r.Host}).Hostname(); {
	case !s.answersTo(host):
		// A page would lack its stylesheet, which is refused too.
		http.Error(w, fmt.Sprintf("The console does not answer to the name %.255q. If that name is yours, add it to klamm.http.hosts.", host), http.StatusForbidden)
	case s.origins.Check(r) != nil:
		http.Error(w, "Another site sent this form, so nothing was changed. If there is a proxy, it must pass on the Host header.", http.StatusForbidden)
	default:
		s.mux.ServeHTTP(w, r)
	}
}

// answersTo keeps out a hostile page whose own name has been made to resolve to this node.
func (s *Site) answersTo(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	same := func(name string) bool {
		return strings.EqualFold(strings.TrimSuffix(name, "."), strings.TrimSuffix(host, "."))
	}
	return same("localhost") || host != "" && slices.ContainsFunc(s.cfg.Hosts, same)
}

// signer is a key that lasts as long as the process.
type signer []byte

func (key signer) sign(parts ...string) string {
	mac := hmac.New(sha256.New, key)
	_, _ = fmt.Fprintf(mac, "%q", parts) // A hash takes every write.
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

// csrfToken belongs to one user, and to one session if there is any.
func (r *Request) csrfToken() string {
	return r.site.signer.sign(csrfField, string(r.who.Principal), r.session)
}

// readForm parses a POST's form and checks its token.
func (r *Request) readForm(maxBytes int64) error {
	r.Body = http.MaxBytesReader(r.W, r.Body, maxBytes)
	err := r.ParseForm()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return problemf(http.StatusRequestEntityTooLarge, "The form is larger than the limit of %s.", admin.Bytes(maxBytes))
	} else if err != nil {
		return Invalid("The form cannot be read: %w.", err)
	}
	if !hmac.Equal([]byte(r.PostForm.Get(csrfField)), []byte(r.csrfToken())) {
		return Forbidden("The form is from another login, or from before the node restarted, so nothing was changed. Reload its page and try again.")
	}
	return nil
}
