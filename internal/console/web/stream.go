package web

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	// recheckInterval is how long a stream can outlast its login.
	recheckInterval = 2 * time.Second
	// eventTimeout ends a stream whose reader has stalled.
	eventTimeout = 10 * time.Second
)

var errLoginEnded = Unauthorized("Your login has ended.")

// Stream registers a GET that sends events with [Request.Send] until its context ends, as it
// does when the browser leaves or the login ends. An error after the first event goes out as an
// event of the name "failure", with a sentence for its data.
func (s *Site) Stream(pattern string, handle func(*Request) error) {
	s.route("GET "+pattern, s.streams, func(r *Request) error {
		if err := s.admit(r); err != nil {
			return err
		}
		ctx, end := context.WithCancelCause(r.Context())
		r.Request = r.WithContext(ctx)
		var watching sync.WaitGroup
		defer watching.Wait()
		defer end(nil)
		asked, admitted := r.Clone(ctx), r.viewer
		watching.Go(func() { end(s.watchLogin(asked, admitted)) })
		err := r.withClients(handle)
		if errors.Is(context.Cause(ctx), errLoginEnded) {
			err = errLoginEnded
		} else if ctx.Err() != nil {
			return nil
		}
		if err != nil && r.begun {
			_, text := explain(err)
			_ = r.Send("failure", text) // The browser may be what has failed.
		}
		return err
	})
}

// watchLogin returns once the request's context or its login has ended.
func (s *Site) watchLogin(r *http.Request, admitted viewer) error {
	ticks := time.NewTicker(recheckInterval)
	defer ticks.Stop()
	for {
		select {
		case <-r.Context().Done():
			return nil
		case <-ticks.C:
			if now, _ := s.identify(r); now != admitted {
				return errLoginEnded
			}
		}
	}
}

var lineBreaks = strings.NewReplacer("\r\n", "\ndata: ", "\r", "\ndata: ", "\n", "\ndata: ")

// Send writes one server-sent event at once. The browser gets every line break in data as a line feed.
func (r *Request) Send(event, data string) error {
	if !r.begun {
		r.W.Header().Set("Content-Type", "text/event-stream")
		r.W.Header().Set("X-Accel-Buffering", "no") // Or nginx would hold events back.
		r.begun = true
	}
	out := http.NewResponseController(r.W)
	if err := out.SetWriteDeadline(time.Now().Add(eventTimeout)); err != nil {
		return err
	}
	if _, err := io.WriteString(r.W, "event: "+event+"\ndata: "+lineBreaks.Replace(data)+"\n\n"); err != nil {
		return err
	}
	return out.Flush()
}
