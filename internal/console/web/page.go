package web

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/klamm-io/klamm/internal/version"
)

//go:embed templates assets
var files embed.FS

// Page is a template that shows data of one type inside the layout.
type Page[T any] struct {
	// master is never executed, since that would rule out clones.
	master func() (*template.Template, error)
}

// NewPage returns the page that some files define. They are parsed at its first use, so that commands start no slower.
func NewPage[T any](fsys fs.FS, names ...string) *Page[T] {
	return &Page[T]{master: sync.OnceValues(func() (*template.Template, error) {
		t, err := template.New("").Funcs(formats).Funcs(new(Request).funcs()).ParseFS(files, "templates/layout.html")
		if err != nil {
			return nil, err
		}
		return t.ParseFS(fsys, names...)
	})}
}

// Render sends the page.
func (p *Page[T]) Render(r *Request, title string, data T) error {
	return p.write(r, http.StatusOK, title, "", data)
}

// Refuse sends the page with an error above its content, so that a form keeps what was typed into it.
func (p *Page[T]) Refuse(r *Request, title string, data T, cause error) error {
	status, text := explain(cause)
	return p.write(r, status, title, text, data)
}

// Part returns what one of the page's own templates makes of data, for an event or a refresh.
func (p *Page[T]) Part(r *Request, name string, data T) (string, error) {
	html, err := p.execute(r, name, data)
	return string(html), err
}

func (p *Page[T]) execute(r *Request, name string, data any) ([]byte, error) {
	t, err := p.master()
	if err == nil {
		t, err = t.Clone()
	}
	var html bytes.Buffer
	if err == nil {
		err = t.Funcs(r.funcs()).ExecuteTemplate(&html, name, data)
	}
	if err != nil {
		return nil, fmt.Errorf("the page cannot be shown: %w", err)
	}
	return html.Bytes(), nil
}

func (p *Page[T]) write(r *Request, status int, title, refusal string, data T) error {
	f := frame[T]{
		Title: title, Refusal: refusal, Notice: r.takeNotice(), Data: data,
		Known: r.who.Principal != "", LoggedIn: r.session != "", NodeID: r.site.cfg.NodeID, Version: version.String(),
	}
	if r.who.Mechanism != "" {
		f.User = r.who.Principal.Name()
	}
	f.Sections, f.Trail = whereabouts(r.URL, title)
	html, err := p.execute(r, "layout", f)
	if err != nil {
		return err
	}
	r.W.Header().Set("Content-Type", "text/html; charset=utf-8")
	r.W.WriteHeader(status)
	r.begun = true
	_, _ = r.W.Write(html) // A browser that has left needs no answer.
	return nil
}

// funcs are the template functions that depend on the request.
func (r *Request) funcs() template.FuncMap {
	return template.FuncMap{
		"csrf": func() template.HTML {
			return template.HTML(`<input type="hidden" name="` + csrfField + `" value="` + r.csrfToken() + `">`)
		},
		"param": func(name string) string { return r.FormValue(name) },
		"query": func(pairs ...any) string {
			texts := make([]string, len(pairs))
			for i, v := range pairs {
				texts[i] = fmt.Sprint(v)
			}
			return r.withQuery(texts...)
		},
	}
}

// frame is what the layout shows.
type frame[T any] struct {
	Title, Notice, Refusal string
	Sections, Trail        []link
	// Known is set unless the caller is a stranger. User is empty for one who is anonymous, too.
	Known, LoggedIn bool
	User, Version   string
	NodeID          int32
	Data            T
}

type link struct {
	Text, Path string
	Current    bool
}

// whereabouts returns the navigation, and the pages above this one: its section, and what it is about unless that is its title.
func whereabouts(u *url.URL, title string) (sections, trail []link) {
	sections = []link{
		{Text: "Overview", Path: "/"}, {Text: "Topics", Path: "/topics"}, {Text: "Groups", Path: "/groups"}, {Text: "Queues", Path: "/queues"},
		{Text: "Transactions", Path: "/transactions"}, {Text: "Connectors", Path: "/connectors"}, {Text: "ACLs", Path: "/acls"},
	}
	segments := strings.Split(strings.TrimPrefix(u.EscapedPath(), "/"), "/")
	for i := range sections {
		s := &sections[i]
		if s.Current = s.Path == "/"+segments[0]; s.Current && len(segments) > 1 {
			trail = append(trail, *s)
		}
	}
	if len(trail) > 0 && len(segments) > 2 {
		segment, _ := url.PathUnescape(segments[1]) // EscapedPath is valid.
		if name := nameIn(segment); name != title {
			trail = append(trail, link{Text: name, Path: trail[0].Path + "/" + segments[1]})
		}
	}
	return sections, trail
}
