package oauth

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/certs"
	"github.com/klamm-io/klamm/internal/config"
)

const (
	maxDocumentBytes = 1 << 20
	maxHeaderBytes   = 64 << 10
	maxRedirects     = 3
	defaultTimeout   = 10 * time.Second
)

// endpoint is a file or an address of the identity provider.
type endpoint struct {
	url      *url.URL
	readFile func(string) ([]byte, error)
	client   *http.Client
}

func newEndpoint(address string, m config.Mechanism, env auth.Env) (*endpoint, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, errors.New("it is not a URL")
	}
	secure, err := providerTLS(m.JAAS, env)
	if err != nil {
		return nil, fmt.Errorf("the ssl options in sasl.jaas.config: %w", err)
	}
	connect, read := cmp.Or(m.OAuth.ConnectTimeout, defaultTimeout), cmp.Or(m.OAuth.ReadTimeout, defaultTimeout)
	return &endpoint{url: u, readFile: env.ReadFile, client: &http.Client{
		Timeout:       min(connect, time.Hour) + min(read, time.Hour),
		CheckRedirect: checkRedirect,
		Transport: &http.Transport{
			DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
				ctx, cancel := context.WithTimeout(ctx, connect)
				defer cancel()
				return env.Dial(ctx, address)
			},
			TLSClientConfig:        secure,
			TLSHandshakeTimeout:    connect,
			ResponseHeaderTimeout:  read,
			MaxResponseHeaderBytes: maxHeaderBytes,
			// Requests are rare, and this leaves nothing to close.
			DisableKeepAlives: true,
		},
	}}, nil
}

// providerTLS returns nil, which trusts the system's roots, unless the JAAS options say otherwise.
func providerTLS(jaas config.JAAS, env auth.Env) (*tls.Config, error) {
	properties := map[string]string{}
	for name, value := range jaas.Options {
		if strings.HasPrefix(name, "ssl.") {
			properties[name] = value
		}
	}
	if len(properties) == 0 {
		return nil, nil
	}
	properties["security.protocol"] = "SSL"
	client, err := config.ParseClient(properties)
	if err != nil {
		return nil, err
	}
	return certs.ClientConfig(client.TLS, env.ReadFile)
}

// checkRedirect lets a key set move within its host. Credentials are never sent on.
func checkRedirect(next *http.Request, via []*http.Request) error {
	first := via[0]
	if first.Method != http.MethodGet || len(via) > maxRedirects || next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host {
		return http.ErrUseLastResponse
	}
	return nil
}

func (e *endpoint) isFile() bool { return e.url.Scheme == "file" }

// LogValue leaves out the parts of the URL that may hold a secret.
func (e *endpoint) LogValue() slog.Value { return slog.StringValue(e.String()) }

func (e *endpoint) String() string {
	return (&url.URL{Scheme: e.url.Scheme, Opaque: e.url.Opaque, Host: e.url.Host, Path: e.url.Path}).String()
}

func (e *endpoint) get(ctx context.Context) ([]byte, error) {
	if e.isFile() {
		return readBounded(e.readFile, cmp.Or(e.url.Path, e.url.Opaque))
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.url.String(), nil)
	if err != nil {
		return nil, err
	}
	return e.do(request)
}

func readBounded(read func(string) ([]byte, error), name string) ([]byte, error) {
	content, err := read(name)
	if len(content) > maxDocumentBytes {
		return nil, fmt.Errorf("%s is longer than the limit of %d bytes", name, maxDocumentBytes)
	}
	return content, err
}

// statusError is an answer other than 200.
type statusError struct {
	status int
	// code is OAuth's word for the error. The free text beside it may quote a secret.
	code string
}

func (e *statusError) Error() string {
	if e.code == "" {
		return fmt.Sprintf("HTTP status %d", e.status)
	}
	return fmt.Sprintf("HTTP status %d, %.40q", e.status, e.code)
}

func (e *statusError) lasting() bool {
	return e.status < http.StatusInternalServerError && e.status != http.StatusTooManyRequests && e.status != http.StatusRequestTimeout
}

func (e *endpoint) do(request *http.Request) ([]byte, error) {
	request.Header.Set("Accept", "application/json")
	response, err := e.client.Do(request)
	if err != nil {
		return nil, cmp.Or(errors.Unwrap(err), err) // Without the URL.
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxDocumentBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(body) > maxDocumentBytes:
		return nil, fmt.Errorf("the answer is longer than the limit of %d bytes", maxDocumentBytes)
	case response.StatusCode != http.StatusOK:
		var answer struct {
			Error string `json:"error"`
		}
		_ = json.Unmarshal(body, &answer) // The status is enough.
		return nil, &statusError{response.StatusCode, answer.Error}
	}
	return body, nil
}
