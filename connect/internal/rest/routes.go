package rest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/connect/internal/herder"
)

const jsonType = "application/json"

// call is a request that has been admitted.
type call struct {
	// path is escaped.
	method, path string
	query        url.Values
	body         []byte
	fromPeer     bool
	// name and task are what the route's wildcards matched.
	name, task string
	herder     *herder.Herder
}

// reply has no body if that is nil.
type reply struct {
	status   int
	body     any
	location string
}

func replyOK[T any](body T, err error) (reply, error) {
	return reply{status: http.StatusOK, body: body}, err
}

// statusError is the JSON of every error.
type statusError struct {
	Code    int    `json:"error_code"`
	Message string `json:"message"`
}

func (e *statusError) Error() string { return e.Message }

func failure(code int, format string, args ...any) error {
	return &statusError{code, fmt.Sprintf(format, args...)}
}

func badRequest(err error) (reply, error) { return reply{}, failure(http.StatusBadRequest, "%v", err) }

type handler func(*Server, context.Context, *call) (reply, error)

// routes maps paths to the handler of each method.
func routes() map[string]map[string]handler {
	return map[string]map[string]handler{
		"":                                    {http.MethodGet: (*Server).root},
		"health":                              {http.MethodGet: (*Server).health},
		"connectors":                          {http.MethodGet: (*Server).list, http.MethodPost: (*Server).create},
		"connectors/*":                        {http.MethodGet: (*Server).info, http.MethodDelete: (*Server).remove},
		"connectors/*/config":                 {http.MethodGet: (*Server).config, http.MethodPut: (*Server).put, http.MethodPatch: (*Server).patch},
		"connectors/*/status":                 {http.MethodGet: (*Server).status},
		"connectors/*/pause":                  {http.MethodPut: setTarget(herder.TargetPaused, http.StatusAccepted)},
		"connectors/*/resume":                 {http.MethodPut: setTarget(herder.TargetRunning, http.StatusAccepted)},
		"connectors/*/stop":                   {http.MethodPut: setTarget(herder.TargetStopped, http.StatusNoContent)},
		"connectors/*/restart":                {http.MethodPost: (*Server).restart},
		"connectors/*/tasks":                  {http.MethodGet: (*Server).tasks, http.MethodPost: (*Server).takeTaskConfigs},
		"connectors/*/tasks/*/status":         {http.MethodGet: (*Server).taskStatus},
		"connectors/*/tasks/*/restart":        {http.MethodPost: (*Server).restartTask},
		"connectors/*/fence":                  {http.MethodPut: (*Server).takeFence},
		"connectors/*/topics":                 {http.MethodGet: (*Server).topics},
		"connectors/*/topics/reset":           {http.MethodPut: (*Server).resetTopics},
		"connectors/*/offsets":                {http.MethodGet: (*Server).offsets, http.MethodPatch: (*Server).alterOffsets, http.MethodDelete: (*Server).resetOffsets},
		"connector-plugins":                   {http.MethodGet: (*Server).plugins},
		"connector-plugins/*/config":          {http.MethodGet: (*Server).pluginSettings},
		"connector-plugins/*/config/validate": {http.MethodPut: (*Server).validate},
	}
}

// route does not use http.ServeMux, which cannot take every name and answers in plain text.
func (c *call) route() (handler, error) {
	segments := strings.Split(strings.Trim(c.path, "/"), "/")
	for at, into := range map[int]*string{1: &c.name, 3: &c.task} {
		if at < len(segments) && (at == 1 || segments[2] == "tasks") {
			*into, _ = url.PathUnescape(segments[at]) // The path was escaped by package url.
			segments[at] = "*"
		}
	}
	methods, found := routes()[strings.Join(segments, "/")]
	switch {
	case !found:
		return nil, failure(http.StatusNotFound, "HTTP 404 Not Found")
	case c.method == http.MethodHead && methods[http.MethodGet] != nil:
		return methods[http.MethodGet], nil
	case methods[c.method] == nil:
		return nil, failure(http.StatusMethodNotAllowed, "HTTP 405 Method Not Allowed; this path takes %s", strings.Join(slices.Sorted(maps.Keys(methods)), ", "))
	}
	return methods[c.method], nil
}

// flag returns a boolean of the query.
func (c *call) flag(name string, byDefault bool) bool {
	if !c.query.Has(name) {
		return byDefault
	}
	return strings.EqualFold(c.query.Get(name), "true")
}

// connectorPath escapes dots too, since a name may be "..".
func connectorPath(name string) string {
	if name == "." || name == ".." {
		return "/connectors/" + strings.Repeat("%2E", len(name))
	}
	return "/connectors/" + url.PathEscape(name)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer, err := s.respond(w, r)
	if err != nil {
		described := s.describe(err)
		if answer = (reply{status: described.Code, body: described}); described.Code == http.StatusInternalServerError && r.Context().Err() == nil {
			s.logger.Error("a request failed", "method", r.Method, "path", r.URL.EscapedPath(), "err", described.Message)
		}
	}
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if answer.location != "" {
		w.Header().Set("Location", (&url.URL{Scheme: map[bool]string{false: "http", true: "https"}[r.TLS != nil], Host: r.Host}).String()+answer.location)
	}
	if answer.body == nil {
		w.WriteHeader(answer.status)
		return
	}
	w.Header().Set("Content-Type", jsonType)
	w.WriteHeader(answer.status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(answer.body) // The client has left.
}

func (s *Server) respond(w http.ResponseWriter, r *http.Request) (reply, error) {
	if err := s.checkBrowser(w, r); err != nil || preflight(r) != "" {
		return reply{status: http.StatusNoContent}, err
	}
	c, err := s.admit(w, r)
	if err != nil {
		return reply{}, err
	}
	return s.dispatch(r.Context(), c)
}

func (s *Server) describe(err error) *statusError {
	if known, ok := errors.AsType[*statusError](err); ok {
		return known
	}
	described := &statusError{http.StatusInternalServerError, s.settings.Secrets.Scrub(err.Error())}
	switch {
	case errors.Is(err, herder.ErrNotFound):
		described.Code = http.StatusNotFound
	case errors.Is(err, herder.ErrConflict):
		described.Code = http.StatusConflict
	case errors.Is(err, herder.ErrRebalancing):
		described.Code, described.Message = http.StatusConflict, unsettledText+strings.TrimPrefix(described.Message, unsettledText)
	case errors.Is(err, herder.ErrBadRequest):
		described.Code = http.StatusBadRequest
	case errors.Is(err, context.DeadlineExceeded):
		described.Message = "Request timed out: " + described.Message
	}
	return described
}
