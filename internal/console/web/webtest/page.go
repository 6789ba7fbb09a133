package webtest

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"
)

// Page is an answer, after any redirects. Its checks return it, so that they can be chained.
type Page struct {
	Status int
	Header http.Header
	URL    *url.URL
	HTML   string
	// Text is what a reader sees, with one space for any run of white space and between cells and blocks.
	Text string

	browser *Browser
	root    *html.Node
}

// OK ends the test unless the status is 200.
func (p *Page) OK() *Page {
	p.browser.tb.Helper()
	return p.Is(http.StatusOK)
}

// Is ends the test unless the page has this status.
func (p *Page) Is(status int) *Page {
	p.browser.tb.Helper()
	if p.Status != status {
		p.browser.tb.Fatalf("%s answered %d, want %d: %s", p.URL, p.Status, status, p.Text)
	}
	return p
}

// Has fails the test unless Text holds every phrase.
func (p *Page) Has(phrases ...string) *Page {
	p.browser.tb.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(p.Text, phrase) {
			p.browser.tb.Errorf("%s (%d) does not say %q: %s", p.URL, p.Status, phrase, p.Text)
		}
	}
	return p
}

// Lacks fails the test if Text holds any phrase.
func (p *Page) Lacks(phrases ...string) *Page {
	p.browser.tb.Helper()
	for _, phrase := range phrases {
		if strings.Contains(p.Text, phrase) {
			p.browser.tb.Errorf("%s says %q: %s", p.URL, phrase, p.Text)
		}
	}
	return p
}

// Follow gets the first link with exactly this text.
func (p *Page) Follow(text string) *Page {
	p.browser.tb.Helper()
	return p.browser.Get(p.resolve(attribute(p.find("a", text), "href")).RequestURI())
}

// Submit presses the first button with exactly this text. Pairs of names and values replace what
// its form holds, and a name may come more than once. Each must be that of a control in the form.
func (p *Page) Submit(button string, pairs ...string) *Page {
	tb := p.browser.tb
	tb.Helper()
	pressed := p.find("button", button)
	form := pressed
	for form != nil && form.Data != "form" {
		form = form.Parent
	}
	if form == nil {
		tb.Fatalf("the button %q of %s is in no form", button, p.URL)
		return nil
	}
	fields := fieldsOf(form, pressed)
	for pair := range slices.Chunk(pairs, 2) {
		if !fields.Has(pair[0]) {
			tb.Fatalf("the form of %q has no field %q", button, pair[0])
		}
	}
	set(fields, pairs)
	to := p.resolve(attribute(form, "action"))
	if other := attribute(pressed, "formaction"); other != "" {
		to = p.resolve(other)
	}
	if strings.EqualFold(attribute(form, "method"), http.MethodPost) {
		return p.browser.load(http.MethodPost, to.RequestURI(), fields)
	}
	to.RawQuery = fields.Encode()
	return p.browser.Get(to.RequestURI())
}

func (p *Page) resolve(address string) *url.URL {
	p.browser.tb.Helper()
	to, err := p.URL.Parse(address)
	must(p.browser.tb, err)
	return to
}

func (p *Page) find(tag, text string) *html.Node {
	p.browser.tb.Helper()
	for n := range p.root.Descendants() {
		if n.Type == html.ElementNode && n.Data == tag && textOf(n) == text {
			return n
		}
	}
	p.browser.tb.Fatalf("%s (%d) has no <%s> %q: %s", p.URL, p.Status, tag, text, p.Text)
	return nil
}

// fieldsOf has a key for every control, with no value for one that a browser would leave out.
func fieldsOf(form, pressed *html.Node) url.Values {
	fields := url.Values{}
	for n := range form.Descendants() {
		name, kind := attribute(n, "name"), attribute(n, "type")
		switch {
		case name == "" || n.Data == "button" && n != pressed:
		case (kind == "checkbox" || kind == "radio") && !has(n, "checked"):
			fields[name] = slices.Clip(fields[name])
		case kind == "checkbox" && !has(n, "value"):
			fields.Add(name, "on")
		case n.Data == "select":
			fields.Add(name, chosen(n))
		case n.Data == "textarea" && n.FirstChild != nil:
			fields.Add(name, n.FirstChild.Data)
		default:
			fields.Add(name, attribute(n, "value"))
		}
	}
	return fields
}

func chosen(list *html.Node) string {
	var choice *html.Node
	for n := range list.Descendants() {
		if n.Type == html.ElementNode && n.Data == "option" && (choice == nil || has(n, "selected")) {
			choice = n
		}
	}
	switch {
	case choice == nil:
		return ""
	case has(choice, "value"):
		return attribute(choice, "value")
	}
	return textOf(choice)
}

func set(fields url.Values, pairs []string) {
	for pair := range slices.Chunk(pairs, 2) {
		fields.Del(pair[0])
	}
	for pair := range slices.Chunk(pairs, 2) {
		fields.Add(pair[0], pair[1])
	}
}

func has(n *html.Node, name string) bool {
	return slices.ContainsFunc(n.Attr, func(a html.Attribute) bool { return a.Key == name })
}

func attribute(n *html.Node, name string) string {
	for _, a := range n.Attr {
		if a.Key == name {
			return a.Val
		}
	}
	return ""
}

var inline = []string{"a", "b", "code", "em", "kbd", "mark", "small", "span", "strong", "time"}

func textOf(root *html.Node) string {
	var text strings.Builder
	var walk func(*html.Node)
	walk = func(n *html.Node) {
		if n.Type == html.TextNode {
			text.WriteString(n.Data)
			return
		}
		gap := " "
		if slices.Contains(inline, n.Data) {
			gap = ""
		}
		text.WriteString(gap)
		for child := range n.ChildNodes() {
			walk(child)
		}
		text.WriteString(gap)
	}
	walk(root)
	return strings.Join(strings.Fields(text.String()), " ")
}
