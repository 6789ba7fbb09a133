package web

import (
	"crypto/hmac"
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"
)

const (
	noticeCookie = "notice"
	// maxNoticeBytes keeps a notice within the 4 KiB that browsers store.
	maxNoticeBytes = 1024
)

// isHTTPS believes a proxy, since a false claim only restricts the claimant's own cookies.
func isHTTPS(r *http.Request) bool {
	return r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https"
}

// cookieName has the port, since browsers share cookies between the nodes of one host.
func cookieName(r *http.Request, purpose string) string {
	name := "klamm-" + purpose + (&url.URL{Host: r.Host}).Port()
	if isHTTPS(r) {
		return "__Host-" + name // Neither a sibling domain nor plain HTTP can set such a cookie.
	}
	return name
}

func cookie(r *http.Request, purpose string) string {
	if c, err := r.Cookie(cookieName(r, purpose)); err == nil {
		return c.Value
	}
	return ""
}

// setCookie removes the cookie if value is empty. Lax lets a link from an alert open a page, and no GET changes anything.
func (r *Request) setCookie(purpose, value string) {
	c := &http.Cookie{Name: cookieName(r.Request, purpose), Value: value, Path: "/", HttpOnly: true, Secure: isHTTPS(r.Request), SameSite: http.SameSiteLaxMode}
	if value == "" {
		c.MaxAge = -1
	}
	http.SetCookie(r.W, c)
}

// Redirect sends the browser to a page of the console, which shows the notice once, if there is
// one. It always returns nil, so that a handler can end with it.
func (r *Request) Redirect(path, notice string) error {
	if len(notice) > maxNoticeBytes {
		notice = strings.ToValidUTF8(notice[:maxNoticeBytes], "") + "…"
	}
	if notice != "" {
		text := base64.RawURLEncoding.EncodeToString([]byte(notice))
		r.setCookie(noticeCookie, text+"."+r.signNotice(text))
	}
	r.W.Header().Set("Location", localAddress(path))
	r.W.WriteHeader(http.StatusSeeOther)
	r.begun = true
	return nil
}

// signNotice keeps other programs on the host from putting words on a page.
func (r *Request) signNotice(text string) string {
	return r.site.signer.sign(noticeCookie, string(r.who.Principal), text)
}

func (r *Request) takeNotice() string {
	text, signature, found := strings.Cut(cookie(r.Request, noticeCookie), ".")
	if !found {
		return ""
	}
	r.setCookie(noticeCookie, "")
	notice, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || !hmac.Equal([]byte(signature), []byte(r.signNotice(text))) {
		return ""
	}
	return string(notice)
}
