package web

import (
	"net/url"
	"strconv"
	"strings"
)

const pageSize = 50

// List is one page of the items that match the request's filter.
type List[T any] struct {
	Items []T
	// Filter is what the caller has typed, or empty.
	Filter string
	// Total counts all items, and Matched those that the filter has left.
	Total, Matched int
	// First and Last are the places of Items among those, from 1.
	First, Last int
	// Previous and Next are addresses, or empty.
	Previous, Next string
	// Kept are the other parameters of the query, which the filter's form passes on.
	Kept url.Values
}

// Paginate keeps the items whose text holds every word of the parameter q, in either
// case, and returns those on the page that the parameter page names. It keeps their order.
func Paginate[T any](r *Request, items []T, text func(T) string) List[T] {
	query := r.URL.Query()
	l := List[T]{Filter: strings.TrimSpace(query.Get("q")), Total: len(items), Kept: query}
	if words := strings.Fields(strings.ToLower(l.Filter)); len(words) > 0 {
		var matched []T
		for _, item := range items {
			if holdsAll(strings.ToLower(text(item)), words) {
				matched = append(matched, item)
			}
		}
		items = matched
	}
	pages := max((len(items)+pageSize-1)/pageSize, 1)
	asked, _ := strconv.Atoi(query.Get("page")) // Anything else is the first.
	page := min(max(asked, 1), pages)
	start, end := (page-1)*pageSize, min(page*pageSize, len(items))
	l.Items, l.Matched, l.First, l.Last = items[start:end], len(items), start+1, end
	if page > 1 {
		l.Previous = r.withQuery("page", strconv.Itoa(page-1))
	}
	if page < pages {
		l.Next = r.withQuery("page", strconv.Itoa(page+1))
	}
	query.Del("q")
	query.Del("page")
	return l
}

func holdsAll(text string, words []string) bool {
	for _, word := range words {
		if !strings.Contains(text, word) {
			return false
		}
	}
	return true
}

// WithItems returns the same page with other items, for a list whose details are fetched only for the page that is shown.
func WithItems[T, U any](l List[T], items []U) List[U] {
	return List[U]{
		Items: items, Filter: l.Filter, Total: l.Total, Matched: l.Matched, First: l.First, Last: l.Last,
		Previous: l.Previous, Next: l.Next, Kept: l.Kept,
	}
}
