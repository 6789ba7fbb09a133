package web

import (
	"math"
	"net/url"
	"slices"
	"strings"
)

// guardMark goes before a name that browsers or routers would not take for a segment, however it is escaped.
const guardMark = "~"

// Path joins names into an address, whatever they hold. [Request.PathValue] gives them back.
func Path(names ...string) string {
	segments := make([]string, len(names))
	for i, name := range names {
		if name == "" || name == "." || name == ".." || name == "/" || strings.HasPrefix(name, guardMark) {
			name = guardMark + name
		}
		segments[i] = url.PathEscape(name)
	}
	return "/" + strings.Join(segments, "/")
}

func nameIn(segment string) string { return strings.TrimPrefix(segment, guardMark) }

// localAddress returns the root in place of anything that could lead a browser to another site.
func localAddress(address string) string {
	_, err := url.Parse(address) // It refuses the control characters that browsers would skip.
	if err != nil || !strings.HasPrefix(address, "/") || strings.HasPrefix(address, "//") || strings.HasPrefix(address, `/\`) {
		return "/"
	}
	return address
}

// withQuery returns this page's address with pairs of names and values set. An empty value removes its name.
func (r *Request) withQuery(pairs ...string) string {
	query := r.URL.Query()
	for i := 0; i+1 < len(pairs); i += 2 {
		if query.Set(pairs[i], pairs[i+1]); pairs[i+1] == "" {
			query.Del(pairs[i])
		}
	}
	return strings.TrimSuffix(r.URL.EscapedPath()+"?"+query.Encode(), "?")
}

// maxNameBytes is the protocol's limit on a string. A broker hangs up on a longer one, and gives no reason.
const maxNameBytes = math.MaxInt16

var errLongName = Invalid("A name has at most %s bytes.", Count(maxNameBytes))

// CheckNames refuses fields that no request to a broker could hold. The frame has checked the address already.
func CheckNames(fields url.Values) error {
	for _, values := range fields {
		if slices.ContainsFunc(values, func(v string) bool { return len(v) > maxNameBytes }) {
			return errLongName
		}
	}
	return nil
}
