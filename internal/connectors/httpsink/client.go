package httpsink

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/auth/certs"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/connectors/vet"
)

const (
	// maxReplyBytes bounds a reply's headers, and what is read of its body.
	maxReplyBytes = 64 << 10
	excerptBytes  = 200
	maxBackoff    = time.Minute
	maxRetryAfter = 5 * time.Minute
)

// refusalError is a reply that blames what was sent.
type refusalError struct{ reply string }

func (e *refusalError) Error() string { return "the service refused the record with " + e.reply }

// client makes requests, and sorts their failures.
type client struct {
	http   *http.Client
	header http.Header
	// secrets hides what a reply might echo.
	secrets *strings.Replacer
	backoff time.Duration
	// pause is the last one, or 0 if the service has answered since.
	pause time.Duration
}

func newClient(cfg connect.Config) (*client, error) {
	header, err := newHeader(cfg)
	if err != nil {
		return nil, err
	}
	properties := tlsProperties(cfg)
	properties["security.protocol"] = "SSL"
	security, err := config.ParseClient(properties)
	if err != nil {
		return nil, err
	}
	tls, err := certs.ClientConfig(security.TLS, os.ReadFile)
	if err != nil {
		return nil, fmt.Errorf("the %sssl settings: %w", tlsPrefix, err)
	}
	connecting := cfg.Millis("http.connect.timeout.ms")
	return &client{header: header, secrets: hider(header), backoff: cfg.Millis("retry.backoff.ms"), http: &http.Client{
		Timeout: cfg.Millis("http.request.timeout.ms"),
		// A redirect would take credentials elsewhere, or turn a POST into a GET that succeeds with nothing delivered.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DialContext: (&net.Dialer{Timeout: connecting}).DialContext, TLSClientConfig: tls, TLSHandshakeTimeout: connecting,
			IdleConnTimeout: time.Minute, MaxResponseHeaderBytes: maxReplyBytes, DisableCompression: true,
		},
	}}, nil
}

func hider(header http.Header) *strings.Replacer {
	var pairs []string
	for name, values := range header {
		for _, value := range values {
			// The last word leaves out a scheme such as Bearer.
			if words := strings.Fields(value); name != "Content-Type" && len(words) > 0 {
				pairs = append(pairs, words[len(words)-1], "[hidden]")
			}
		}
	}
	return strings.NewReplacer(pairs...)
}

// send returns nil, a *connect.RetryError, a *refusalError, or an error that only a change of settings cures.
func (c *client) send(ctx context.Context, method, address string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return vet.Fault("http.api.url", "does not give a valid URL")
	}
	request.Header = c.header.Clone()
	response, err := c.http.Do(request)
	if err != nil {
		if wrapper, ok := errors.AsType[*url.Error](err); ok {
			err = wrapper.Err
		}
		return c.retry(fmt.Errorf("no reply from %s: %w", request.URL.Host, err), 0)
	}
	// The status decides, even if the body breaks off.
	content, _ := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	_ = response.Body.Close()
	code := response.StatusCode
	status := strings.TrimSpace(strconv.Itoa(code) + " " + http.StatusText(code))
	if code == http.StatusRequestTimeout || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError {
		return c.retry(fmt.Errorf("%s answered %s", request.URL.Host, status), retryAfter(response.Header.Get("Retry-After"), time.Now()))
	}
	c.pause = 0
	switch {
	case code/100 == 2, method == http.MethodDelete && (code == http.StatusNotFound || code == http.StatusGone):
		return nil
	case code < http.StatusBadRequest:
		return fmt.Errorf("%s answered %s, and redirects are not followed: set http.api.url to the final address", request.URL.Host, status)
	}
	switch code {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusProxyAuthRequired:
		return fmt.Errorf("%s answered %s: check auth.type and the credentials", request.URL.Host, status)
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusGone, http.StatusUnsupportedMediaType:
		return fmt.Errorf("%s answered %s: check http.api.url, request.method and headers", request.URL.Host, status)
	}
	excerpt := c.secrets.Replace(string(content))
	return &refusalError{fmt.Sprintf("%s: %q", status, excerpt[:min(len(excerpt), excerptBytes)])}
}

// retry pauses as long as the service asked, or else for a time that doubles, less up to half so that tasks drift apart.
func (c *client) retry(err error, asked time.Duration) error {
	c.pause = max(min(2*c.pause, maxBackoff), c.backoff)
	if asked > 0 {
		return &connect.RetryError{Err: err, After: asked}
	}
	return &connect.RetryError{Err: err, After: c.pause - rand.N(c.pause/2+1)}
}

// retryAfter reads a number of seconds or a date. It returns 0 for anything else, and for the past.
func retryAfter(value string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, maxRetryAfter)
	}
	if date, err := http.ParseTime(value); err == nil {
		return min(max(date.Sub(now), 0), maxRetryAfter)
	}
	return 0
}
