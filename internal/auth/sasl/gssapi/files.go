package gssapi

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	krbconfig "github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/keytab"

	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/config"
)

const (
	maxFileBytes = 4 << 20
	systemConfig = "/etc/krb5.conf"
)

func readFile(path string, env auth.Env) ([]byte, error) {
	content, err := env.ReadFile(strings.TrimPrefix(path, "FILE:"))
	if len(content) > maxFileBytes {
		return nil, fmt.Errorf("%s is longer than the limit of %d bytes", path, maxFileBytes)
	}
	return content, err
}

// loadConfig reads krb5.conf, which may be missing unless it was named.
func loadConfig(k config.Kerberos, env auth.Env) (conf *krbconfig.Config, err error) {
	named := cmp.Or(k.ConfigFile, os.Getenv("KRB5_CONFIG"))
	path := cmp.Or(named, systemConfig)
	defer contain(&err, path)
	content, err := readFile(path, env)
	if named == "" && errors.Is(err, fs.ErrNotExist) {
		return krbconfig.New(), nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the Kerberos configuration: %w", err)
	}
	conf, err = krbconfig.NewFromString(string(content))
	// The unsupported directives are those of Kerberos 4.
	if err != nil && !errors.As(err, new(krbconfig.UnsupportedDirective)) {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return conf, nil
}

// loadKeytab reads a keytab that has a key of owner.
func loadKeytab(path string, owner name, env auth.Env) (table *keytab.Keytab, err error) {
	defer contain(&err, "the keytab "+path)
	content, err := readFile(path, env)
	if err != nil {
		return nil, fmt.Errorf("reading the keytab: %w", err)
	}
	table = keytab.New()
	if table.Unmarshal(content) != nil {
		// The library's error quotes the file.
		return nil, fmt.Errorf("the keytab %s is malformed or empty", path)
	}
	for _, entry := range table.Entries {
		if owner.equal(name{entry.Principal.Components, entry.Principal.Realm}) {
			return table, nil
		}
	}
	return nil, fmt.Errorf("the keytab %s has no key of %s", path, owner)
}

// loadTickets reads a ticket cache, by default the one that kinit writes.
func loadTickets(path string, env auth.Env) (cache *credentials.CCache, err error) {
	path = cmp.Or(path, os.Getenv("KRB5CCNAME"), fmt.Sprintf("/tmp/krb5cc_%d", os.Getuid()))
	if kind, _, typed := strings.Cut(path, ":"); typed && kind != "FILE" && !strings.Contains(kind, "/") {
		return nil, fmt.Errorf("the ticket cache %s is not a file; run kinit with KRB5CCNAME=FILE:/path", path)
	}
	defer contain(&err, "the ticket cache "+path)
	content, err := readFile(path, env)
	if err != nil {
		return nil, fmt.Errorf("reading the ticket cache: %w", err)
	}
	cache = new(credentials.CCache)
	if cache.Unmarshal(content) != nil {
		return nil, fmt.Errorf("the ticket cache %s is malformed", path)
	}
	return cache, nil
}
