package web

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"unicode"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// problemError is an error with the status of its page.
type problemError struct {
	status int
	cause  error
}

func (p *problemError) Error() string { return p.cause.Error() }
func (p *problemError) Unwrap() error { return p.cause }

func problemf(status int, format string, args ...any) error {
	return &problemError{status: status, cause: fmt.Errorf(format, args...)}
}

// Invalid is the error for bad input. Its text should say what to change.
func Invalid(format string, args ...any) error {
	return problemf(http.StatusBadRequest, format, args...)
}

// NotFound is the error for something that does not exist.
func NotFound(format string, args ...any) error {
	return problemf(http.StatusNotFound, format, args...)
}

// Unauthorized is the error for credentials that are missing or wrong.
func Unauthorized(format string, args ...any) error {
	return problemf(http.StatusUnauthorized, format, args...)
}

// Forbidden is the error for what the caller may not do.
func Forbidden(format string, args ...any) error {
	return problemf(http.StatusForbidden, format, args...)
}

// Unavailable is the error for what may work later, or on another node.
func Unavailable(format string, args ...any) error {
	return problemf(http.StatusServiceUnavailable, format, args...)
}

// Needs names the missing right, as in "READ on the topic orders", if err is a broker's
// denial. It returns any other error, and nil, as it is. The first right to be named stays.
func Needs(err error, format string, args ...any) error {
	if _, named := errors.AsType[*problemError](err); named || !Denied(err) {
		return err
	}
	return &problemError{status: http.StatusForbidden, cause: &deniedError{right: fmt.Sprintf(format, args...), cause: err}}
}

type deniedError struct {
	right string
	cause error
}

func (d *deniedError) Error() string { return "This needs " + d.right + "." }
func (d *deniedError) Unwrap() error { return d.cause }

// Denied reports whether err is a broker's refusal for want of an ACL.
func Denied(err error) bool { return deniedResource(err) != "" }

func deniedResource(err error) string {
	switch code, _ := errors.AsType[*kerr.Error](firstShard(err)); code {
	case kerr.TopicAuthorizationFailed:
		return "the topic"
	case kerr.GroupAuthorizationFailed:
		return "the group"
	case kerr.TransactionalIDAuthorizationFailed:
		return "the transactional id"
	case kerr.ClusterAuthorizationFailed:
		return "the cluster"
	}
	return ""
}

// firstShard looks inside the one error of kadm that does not unwrap.
func firstShard(err error) error {
	if shards, ok := errors.AsType[*kadm.ShardErrors](err); ok && len(shards.Errs) > 0 {
		return shards.Errs[0].Err
	}
	return err
}

// explain returns the status for an error, and a sentence about it.
func explain(err error) (status int, text string) {
	first, size := utf8.DecodeRuneInString(err.Error())
	text = string(unicode.ToUpper(first)) + err.Error()[size:]
	if p, ok := errors.AsType[*problemError](err); ok {
		return p.status, text
	}
	err = firstShard(err)
	code, fromBroker := errors.AsType[*kerr.Error](err)
	_, fromNetwork := errors.AsType[net.Error](err)
	switch {
	case Denied(err):
		return http.StatusForbidden, "This needs a further right on " + deniedResource(err) + ". " + text
	case errors.Is(err, context.DeadlineExceeded):
		return http.StatusGatewayTimeout, "The brokers did not answer in time. A change may still have been made. " + text
	case code == kerr.UnknownTopicOrPartition || code == kerr.UnknownTopicID || code == kerr.GroupIDNotFound || code == kerr.TransactionalIDNotFound:
		return http.StatusNotFound, text
	case fromBroker && code.Retriable || fromNetwork:
		return http.StatusServiceUnavailable, text
	case fromBroker && code != kerr.UnknownServerError:
		return http.StatusBadRequest, text
	}
	return http.StatusInternalServerError, text
}

var problemPage = NewPage[problemView](files, "templates/problem.html")

type problemView struct {
	Status int
	Text   string
	// Denied is who lacks a right, if that is the problem.
	Denied string
}

var problemTitles = map[int]string{
	http.StatusBadRequest:            "That was refused",
	http.StatusUnauthorized:          "Credentials are needed",
	http.StatusForbidden:             "Not allowed",
	http.StatusNotFound:              "Not found",
	http.StatusRequestEntityTooLarge: "Too large",
	http.StatusInternalServerError:   "That did not work",
	http.StatusServiceUnavailable:    "Not available",
	http.StatusGatewayTimeout:        "No answer",
}

// fail reports an error as well as the state of the response allows.
func (r *Request) fail(err error) {
	if errors.Is(err, ErrLoginNeeded) {
		r.askToLogIn()
		return
	}
	status, text := explain(err)
	if status == http.StatusInternalServerError && !errors.Is(err, context.Canceled) {
		r.site.cfg.Logger.Warn("a page of the console failed", "route", r.Pattern, "err", err)
	}
	view := problemView{Status: status, Text: text}
	if Denied(err) {
		view.Denied = r.User
	}
	if !r.begun && problemPage.write(r, status, problemTitles[status], "", view) != nil {
		http.Error(r.W, text, status)
	}
}
