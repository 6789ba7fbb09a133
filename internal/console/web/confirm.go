package web

import (
	"maps"
	"net/url"
)

const (
	confirmedField = "confirmed"
	typedField     = "typed"
)

// Confirmation is the question before a change that cannot be undone.
type Confirmation struct {
	// Title asks, as in "Delete the topic orders?".
	Title string
	// Warning says what will be lost.
	Warning string
	// Details, if any, list what is affected.
	Details []string
	// Button says what will be done, as in "Delete topic".
	Button string
	// Cancel is the page to go back to.
	Cancel string
	// Type, if set, is a name that must be typed in as well.
	Type string
}

var confirmPage = NewPage[confirmView](files, "templates/confirm.html")

type confirmView struct {
	Confirmation
	Action string
	Fields url.Values
}

// Confirm reports whether the caller has confirmed this POST. If not, it has sent the
// question, whose form repeats the request, and the handler must return err at once.
func (r *Request) Confirm(c Confirmation) (confirmed bool, err error) {
	view := confirmView{Confirmation: c, Action: r.URL.RequestURI(), Fields: maps.Clone(r.PostForm)}
	for _, own := range []string{csrfField, confirmedField, typedField} {
		view.Fields.Del(own)
	}
	switch {
	case r.PostForm.Get(confirmedField) != "yes":
		return false, confirmPage.Render(r, c.Title, view)
	case r.PostForm.Get(typedField) != c.Type:
		return false, confirmPage.Refuse(r, c.Title, view, Invalid("What you typed is not the name, so nothing was changed."))
	}
	return true, nil
}
