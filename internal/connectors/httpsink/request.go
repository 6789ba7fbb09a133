package httpsink

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/connectors/plainjson"
	"github.com/klamm-io/klamm/internal/connectors/vet"
)

const (
	topicVariable = "${topic}"
	keyVariable   = "${key}"
	maxKeyBytes   = 2048
)

func checkURL(template string) error {
	fill := func(word string) string {
		return strings.NewReplacer(topicVariable, word, keyVariable, word).Replace(template)
	}
	a, errA := url.Parse(fill("x"))
	b, errB := url.Parse(fill("y"))
	switch {
	case errA != nil || errB != nil || a.Scheme != "http" && a.Scheme != "https" || a.Hostname() == "" || strings.ContainsAny(template, " #"):
		return errors.New("must be a URL that starts with http:// or https://, with no space or #")
	case a.User != nil:
		return errors.New("must hold no user or password: use auth.type")
	case a.Host != b.Host:
		return errors.New("may have variables only in its path and query, so that no record chooses the host")
	case strings.Contains(fill("x"), "${"):
		return fmt.Errorf("may have only the variables %s and %s", topicVariable, keyVariable)
	}
	return nil
}

// address fills a URL's variables from a record.
func address(template string, r connect.SinkRecord) (string, error) {
	var pairs []string
	if strings.Contains(template, topicVariable) {
		pairs = append(pairs, topicVariable, r.Topic)
	}
	if strings.Contains(template, keyVariable) {
		if r.Key.Value == nil {
			return "", errors.New("the URL needs a key, and the record has none")
		}
		key, err := text(r.Key)
		if err != nil {
			return "", fmt.Errorf("its key: %w", err)
		}
		pairs = append(pairs, keyVariable, string(key))
	}
	if pairs == nil {
		return template, nil
	}
	for i := 1; i < len(pairs); i += 2 {
		// No escape keeps a server from reading these as another path.
		if word := pairs[i]; word == "" || word == "." || word == ".." || len(word) > maxKeyBytes {
			return "", fmt.Errorf("%s is empty, one or two dots, or over %d bytes, and so cannot be part of a URL", pairs[i-1], maxKeyBytes)
		}
		pairs[i] = strings.ReplaceAll(url.QueryEscape(pairs[i]), "+", "%20")
	}
	return strings.NewReplacer(pairs...).Replace(template), nil
}

// text returns a string or bytes as they are, and all else as JSON.
func text(d connect.Data) ([]byte, error) {
	switch v := d.Value.(type) {
	case connect.String:
		return []byte(v), nil
	case connect.Bytes:
		if d.Schema == nil || d.Schema.Name != connect.Decimal {
			return v, nil
		}
	}
	return plainjson.Append(nil, d)
}

// newHeader returns the headers of every request. Its errors quote none, since they may be secret.
func newHeader(cfg connect.Config) (http.Header, error) {
	header := http.Header{}
	if cfg["header.separator"] == "" {
		return nil, vet.Fault("header.separator", "must not be empty")
	}
	for i, item := range strings.Split(cfg["headers"], cfg["header.separator"]) {
		if strings.TrimSpace(item) == "" {
			continue
		}
		name, value, found := strings.Cut(item, ":")
		name, value = http.CanonicalHeaderKey(strings.TrimSpace(name)), strings.TrimSpace(value)
		if !found || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, vet.Fault("headers", "item %d is not NAME:VALUE on one line", i+1)
		}
		if name == "Content-Length" || name == "Transfer-Encoding" || name == "Host" {
			return nil, vet.Fault("headers", "%s follows from the request, and cannot be set", name)
		}
		header.Add(name, value)
	}
	if header.Get("Content-Type") == "" {
		header.Set("Content-Type", "text/plain; charset=utf-8")
		if cfg["request.body.format"] == "json" {
			header.Set("Content-Type", "application/json")
		}
	}
	credentials, err := authorization(cfg)
	if credentials != "" {
		if header.Get("Authorization") != "" {
			return nil, vet.Fault("headers", "has Authorization, which auth.type sets too")
		}
		header.Set("Authorization", credentials)
	}
	return header, err
}

func authorization(cfg connect.Config) (string, error) {
	kind, user, token := cfg["auth.type"], cfg["connection.user"], strings.TrimSpace(cfg["bearer.token"])
	switch {
	case kind != "BASIC" && user+cfg["connection.password"] != "":
		return "", vet.Fault("auth.type", "must be BASIC for connection.user and connection.password to be used")
	case kind != "BEARER" && token != "":
		return "", vet.Fault("auth.type", "must be BEARER for bearer.token to be used")
	case kind == "BASIC" && (user == "" || strings.Contains(user, ":")):
		return "", vet.Fault("connection.user", "BASIC needs a user with no colon")
	case kind == "BASIC":
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+cfg["connection.password"])), nil
	case kind == "BEARER" && (token == "" || !httpguts.ValidHeaderFieldValue(token)):
		return "", vet.Fault("bearer.token", "BEARER needs a token on one line")
	case kind == "BEARER":
		return "Bearer " + token, nil
	}
	return "", nil
}
