package rest

import (
	"cmp"
	"errors"
	"io"
	"mime"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const originsKey = "access.control.allow.origin"

// checkBrowser keeps web pages from using a browser's place in the network, or the login that it remembers.
func (s *Server) checkBrowser(w http.ResponseWriter, r *http.Request) error {
	// A page can point its own name at loopback. It cannot do so with an address, nor know a password.
	host := (&url.URL{Host: r.Host}).Hostname()
	if s.users == nil && tcpAddr(r.Context().Value(http.LocalAddrContextKey)).IP.IsLoopback() && host != "" && net.ParseIP(host) == nil &&
		!slices.ContainsFunc(s.hosts, func(own string) bool { return strings.EqualFold(own, host) }) {
		return failure(http.StatusForbidden, "The host name %q is not this worker's; if it should be, add it to %s", host, hostsKey)
	}
	origin, allowed := r.Header.Get("Origin"), s.settings.Raw.List(originsKey)
	if origin != "" && (slices.Contains(allowed, origin) || slices.Contains(allowed, "*")) {
		methods := s.settings.Raw.List("access.control.allow.methods")
		if len(methods) == 0 {
			methods = []string{http.MethodGet, http.MethodPost, http.MethodHead}
		}
		if slices.Contains(methods, cmp.Or(preflight(r), r.Method)) {
			w.Header().Set("Access-Control-Allow-Origin", origin)
			w.Header().Set("Access-Control-Allow-Methods", strings.Join(methods, ","))
			w.Header().Set("Access-Control-Allow-Headers", "Accept,Authorization,Content-Type")
			return nil
		}
	}
	if new(http.CrossOriginProtection).Check(r) != nil {
		return failure(http.StatusForbidden, "A page of another site may not make this request; see %s and access.control.allow.methods", originsKey)
	}
	return nil
}

// preflight returns the method that a browser asks leave for, if that is what r does.
func preflight(r *http.Request) string {
	if r.Method != http.MethodOptions {
		return ""
	}
	return r.Header.Get("Access-Control-Request-Method")
}

// admit returns the call of a user who may make it, or of another worker.
func (s *Server) admit(w http.ResponseWriter, r *http.Request) (*call, error) {
	signature := r.Header.Get(signatureHeader)
	if name, password, _ := r.BasicAuth(); s.users != nil && signature == "" && !s.users.admit(name, password) {
		w.Header().Set("WWW-Authenticate", `Basic realm="Connect", charset="UTF-8"`)
		return nil, failure(http.StatusUnauthorized, "The user name or password is missing or wrong")
	}
	// The signature is checked first, so that no stranger's body is held in memory.
	c := &call{method: r.Method, path: r.URL.EscapedPath(), query: r.URL.Query()}
	var signedDigest string
	if signature != "" {
		if signedDigest, c.fromPeer = s.verify(r.Context(), c, signature); !c.fromPeer && s.users != nil {
			return nil, errUnsigned
		}
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, bodyLimit(c)))
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, failure(http.StatusRequestEntityTooLarge, "The body is larger than the limit of %d bytes", tooLarge.Limit)
	} else if err != nil {
		return nil, failure(http.StatusBadRequest, "The body could not be read: %v", err)
	}
	if c.body = body; c.fromPeer && digest(body) != signedDigest {
		return nil, errUnsigned
	}
	if kind := r.Header.Get("Content-Type"); len(body) > 0 && kind != "" {
		if kind, _, _ = mime.ParseMediaType(kind); kind != jsonType {
			return nil, failure(http.StatusUnsupportedMediaType, "HTTP 415 Unsupported Media Type; send the header Content-Type: "+jsonType)
		}
	}
	return c, nil
}

// bodyLimit leaves room for the configs of many tasks, each of which repeats its connector's.
func bodyLimit(c *call) int64 {
	if c.fromPeer && strings.HasSuffix(c.path, "/tasks") {
		return 16 * MaxBodyBytes
	}
	return MaxBodyBytes
}
