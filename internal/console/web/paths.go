package web

import (
	"net/url"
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
