package web

import (
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/klamm-io/klamm/internal/auth"
)

const (
	sessionCookie = "session"
	maxLoginBytes = 32 << 10
)

// ErrLoginNeeded is how a Door asks for a name and a password.
var ErrLoginNeeded = errors.New("a login is needed")

// Door says who is calling. Strangers read its errors.
type Door interface {
	// Identify goes by what a request carries: a certificate, an Authorization header or nothing.
	Identify(r *http.Request) (auth.Identity, error)
	// LogIn checks a password, and fails with auth.ErrFailed if it is wrong.
	LogIn(r *http.Request, user, password string) (Resume, error)
}

// Resume identifies a later request of one login. It fails with ErrLoginNeeded once the password has changed.
type Resume func(*http.Request) (auth.Identity, error)

// viewer is a caller. It is zero for a stranger.
type viewer struct {
	who auth.Identity
	// session is empty unless the caller has used the login form.
	session string
}

func (s *Site) identify(r *http.Request) (viewer, error) {
	id := cookie(r, sessionCookie)
	if resume := s.sessions.use(id, time.Now()); resume != nil {
		who, err := resume(r)
		if err == nil {
			return viewer{who: who, session: id}, nil
		} else if !errors.Is(err, ErrLoginNeeded) {
			return viewer{}, err
		}
		s.sessions.end(id)
	}
	who, err := s.cfg.Door.Identify(r)
	if err != nil {
		return viewer{}, err
	}
	return viewer{who: who}, nil
}

func (s *Site) admit(r *Request) (err error) {
	r.viewer, err = s.identify(r.Request)
	return err
}

var loginPage = NewPage[loginForm](files, "templates/login.html")

type loginForm struct {
	User, Next string
	// Exposed is set if the password would cross a network unencrypted.
	Exposed bool
}

func newLoginForm(r *Request) loginForm {
	host := (&url.URL{Host: r.Host}).Hostname()
	local := host == "localhost" || host == "::1" || strings.HasPrefix(host, "127.")
	return loginForm{User: r.PostFormValue("user"), Next: localAddress(r.FormValue("next")), Exposed: !isHTTPS(r.Request) && !local}
}

// askToLogIn comes back to a page, but does not repeat a change.
func (r *Request) askToLogIn() {
	to := "/login"
	if r.Method == http.MethodGet && r.URL.RequestURI() != "/" {
		to += "?next=" + url.QueryEscape(r.URL.RequestURI())
	}
	http.Redirect(r.W, r.Request, to, http.StatusSeeOther)
}

func (s *Site) showLogin(r *Request) error {
	switch _, err := s.identify(r.Request); {
	case errors.Is(err, ErrLoginNeeded):
		return loginPage.Render(r, "Log in", newLoginForm(r))
	case err != nil:
		return err
	}
	return r.Redirect(r.FormValue("next"), "")
}

func (s *Site) logIn(r *Request) error {
	if err := r.readForm(maxLoginBytes); err != nil {
		return err
	}
	form := newLoginForm(r)
	resume, err := s.cfg.Door.LogIn(r.Request, form.User, r.PostFormValue("password"))
	if errors.Is(err, auth.ErrFailed) {
		return loginPage.Refuse(r, "Log in", form, Unauthorized("The name or the password is wrong."))
	} else if err != nil {
		return err
	}
	who, err := resume(r.Request)
	if err != nil {
		return err
	}
	s.sessions.end(cookie(r.Request, sessionCookie))
	r.setCookie(sessionCookie, s.sessions.begin(who.Principal, resume, time.Now()))
	return r.Redirect(form.Next, "")
}

func (s *Site) logOut(r *Request) error {
	if err := s.admit(r); err != nil {
		return err
	}
	if err := r.readForm(maxLoginBytes); err != nil {
		return err
	}
	s.sessions.end(r.session)
	r.setCookie(sessionCookie, "")
	return r.Redirect("/login", "")
}
