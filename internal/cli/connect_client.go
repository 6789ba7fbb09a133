package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/auth/certs"
	"github.com/klamm-io/klamm/internal/config"
)

const maxConnectReplyBytes = 64 << 20

// connectFlags say how to reach a worker.
type connectFlags struct {
	url, user, passwordFile string
	ca, cert, key           string
	timeout                 time.Duration
	json                    bool
}

// connectClient calls the REST API of a worker, Klamm's or Kafka's.
type connectClient struct {
	*connectFlags
	cmd      *cobra.Command
	password string
	http     *http.Client
}

// command gives cmd the flags, and body a client.
func (f *connectFlags) command(cmd *cobra.Command, body func(c *connectClient, args []string) error) *cobra.Command {
	flags := cmd.Flags()
	flags.StringVar(&f.url, "url", "", "`URL` of any worker (default $KLAMM_CONNECT_URL, or http://localhost:8083)")
	flags.StringVar(&f.user, "user", "", "log in as this `name` (default $KLAMM_CONNECT_USER)")
	flags.StringVar(&f.passwordFile, "password-file", "", "`file` with the password (default $KLAMM_CONNECT_PASSWORD, or ask)")
	flags.StringVar(&f.ca, "tls-ca", "", "PEM `file` of the authorities to trust (default the system's)")
	flags.StringVar(&f.cert, "tls-cert", "", "PEM `file` with a client certificate")
	flags.StringVar(&f.key, "tls-key", "", "PEM `file` with its key, if that is not in --tls-cert")
	flags.DurationVar(&f.timeout, "timeout", 100*time.Second, "how long to wait for each answer")
	for _, name := range []string{"url", "user", "password-file", "tls-ca", "tls-cert", "tls-key", "timeout"} {
		flags.Lookup(name).Annotations = map[string][]string{connectionGroup: nil}
	}
	flags.BoolVar(&f.json, "json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := f.client(cmd)
		if err != nil {
			return err
		}
		defer c.http.CloseIdleConnections()
		return body(c, args)
	}
	return cmd
}

func (f *connectFlags) client(cmd *cobra.Command) (*connectClient, error) {
	if err := cmp.Or(notEmpty(cmd, "url", f.url), positive(cmd, "timeout", f.timeout), needs(cmd, "tls-cert", "tls-key")); err != nil {
		return nil, err
	}
	f.url, f.user = cmp.Or(f.url, os.Getenv("KLAMM_CONNECT_URL"), "http://localhost:8083"), cmp.Or(f.user, os.Getenv("KLAMM_CONNECT_USER"))
	if !strings.Contains(f.url, "://") {
		f.url = map[bool]string{false: "http://", true: "https://"}[f.ca+f.cert != ""] + f.url
	}
	f.url = strings.TrimRight(f.url, "/")
	switch u, err := url.Parse(f.url); {
	case err != nil || u.Host == "" || u.RawQuery+u.Fragment != "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, usagef("--url must be like http://localhost:8083")
	case u.User != nil:
		return nil, usagef("--url must hold no credentials; use --user")
	case u.Scheme == "http" && f.ca+f.cert != "":
		return nil, usagef("the TLS flags need a --url that starts with https://")
	case f.user == "" && f.passwordFile != "":
		return nil, usagef("--password-file needs --user")
	}
	tls, err := certs.ClientConfig(config.TLS{
		TrustStore: config.Store{Location: f.ca},
		KeyStore:   config.Store{Location: f.cert},
	}, func(name string) ([]byte, error) {
		text, err := os.ReadFile(name)
		if err != nil || name != f.cert || f.key == "" {
			return text, err
		}
		key, err := os.ReadFile(f.key)
		return bytes.Join([][]byte{key, text}, []byte("\n")), err
	})
	if err != nil {
		return nil, err
	}
	c := &connectClient{connectFlags: f, cmd: cmd, http: &http.Client{
		Transport: &http.Transport{TLSClientConfig: tls, Proxy: http.ProxyFromEnvironment},
		// Following would turn a write into a GET, which succeeds.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if f.user != "" {
		c.password, err = secretSource{flag: "password-file", path: f.passwordFile, variable: "KLAMM_CONNECT_PASSWORD", prompt: "Password for " + f.user}.read(cmd)
	}
	return c, err
}

// pathSegment escapes dots too, since a name may be "..".
func pathSegment(name string) string {
	if name == "." || name == ".." {
		return strings.Repeat("%2E", len(name))
	}
	return url.PathEscape(name)
}

func connectorPath(name, rest string) string { return "/connectors/" + pathSegment(name) + rest }

// call sends body, unless it is nil, and returns the reply.
func (c *connectClient) call(method, path string, body any) (json.RawMessage, error) {
	var text bytes.Buffer
	if body != nil {
		if err := writeJSONLine(&text, body); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(c.cmd.Context(), c.timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, c.url+path, &text)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.user != "" {
		request.SetBasicAuth(c.user, c.password)
	}
	response, err := c.http.Do(request)
	switch {
	case errors.Is(err, syscall.ECONNREFUSED):
		return nil, fmt.Errorf("no worker listens at %s; start one with 'klamm connect serve', or name another with --url", c.url)
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("%s did not answer within the --timeout of %s", c.url, c.timeout)
	case err != nil:
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxConnectReplyBytes+1))
	var failure struct{ Message string }
	switch {
	case err != nil:
		return nil, err
	case len(reply) > maxConnectReplyBytes:
		return nil, fmt.Errorf("the answer is larger than the limit of %d bytes", maxConnectReplyBytes)
	case response.StatusCode < http.StatusMultipleChoices:
		return reply, nil
	case response.StatusCode == http.StatusUnauthorized && c.user == "":
		return nil, fmt.Errorf("%s needs a login; give --user", c.url)
	case json.Unmarshal(reply, &failure) == nil && failure.Message != "":
		return nil, errors.New(failure.Message)
	case response.StatusCode == http.StatusNotFound && strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"):
		return nil, fmt.Errorf("%s answered %s with a web page; check that --url names a Connect worker", c.url, response.Status)
	}
	return nil, fmt.Errorf("%s answered %s: %.200s", c.url, response.Status, bytes.TrimSpace(reply))
}

// showReply prints the worker's own JSON, or the tables that are made of it, and returns the reply.
func showReply[T any](c *connectClient, method, path string, body any, tables func(T) []*table) (reply T, err error) {
	text, err := c.call(method, path, body)
	if err != nil {
		return reply, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&reply); err != nil {
		return reply, fmt.Errorf("%s does not answer as a Connect worker does: %w", c.url, err)
	}
	if c.json {
		return reply, writeJSON(c.cmd.OutOrStdout(), text)
	}
	return reply, writeTables(c.cmd.OutOrStdout(), tables(reply)...)
}

// sentence is a result of one line.
func sentence(format string, args ...any) []*table {
	return []*table{{title: fmt.Sprintf(format, args...)}}
}
