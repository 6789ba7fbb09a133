package settings

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/magiconair/properties"

	"github.com/klamm-io/klamm/connect"
)

// Hidden is shown in place of a secret.
const Hidden = "[hidden]"

const maxSecretBytes = 1 << 20

// The classes of providers, without their package.
const (
	envProvider       = "EnvVarConfigProvider"
	fileProvider      = "FileConfigProvider"
	directoryProvider = "DirectoryConfigProvider"
)

var (
	placeholder  = regexp.MustCompile(`\$\{([^}:]*):(?:([^}:]*):)?([^}]*)\}`)
	usualClasses = map[string]string{"env": envProvider, "file": fileProvider, "directory": directoryProvider, "dir": directoryProvider}
)

type provider struct {
	prefix, class string
	names         *regexp.Regexp
	paths         []string
}

type providers map[string]provider

func parseProviders(cfg connect.Config) (all providers, faults []*connect.SettingError) {
	all = providers{}
	for _, name := range cfg.List("config.providers") {
		p := provider{prefix: "config.providers." + name + "."}
		p.class = strings.TrimPrefix(strings.TrimSpace(cfg[p.prefix+"class"]), "org.apache.kafka.common.config.provider.")
		if p.class != envProvider && p.class != fileProvider && p.class != directoryProvider {
			faults = append(faults, Fault(p.prefix+"class", "must be one of: %s, %s, %s", envProvider, fileProvider, directoryProvider))
		}
		if pattern := strings.TrimSpace(cfg[p.prefix+"param.allowlist.pattern"]); pattern != "" {
			var err error
			if p.names, err = WholeMatch(pattern); err != nil {
				faults = append(faults, Fault(p.prefix+"param.allowlist.pattern", "%w", err))
			}
		}
		p.paths = cfg.List(p.prefix + "param.allowed.paths")
		if slices.ContainsFunc(p.paths, func(path string) bool { return !filepath.IsAbs(path) }) {
			faults = append(faults, Fault(p.prefix+"param.allowed.paths", "each path must be absolute"))
		}
		all[name] = p
	}
	return all, faults
}

// WholeMatch compiles a pattern that must match all of a text, as Kafka's do.
func WholeMatch(pattern string) (*regexp.Regexp, error) {
	if _, err := regexp.Compile(pattern); err != nil {
		return nil, fmt.Errorf("%w (the syntax is RE2, which has no look-around or back-references)", err)
	}
	return regexp.Compile(`^(?:` + pattern + `)$`)
}

// Secrets maps what must not be shown to the placeholder that it came from, or to "".
type Secrets map[string]string

// Scrub hides the secrets in a text, also where they are quoted or escaped for a URL.
func (s Secrets) Scrub(text string) string {
	var forms []string
	for secret := range s {
		if secret = strings.TrimSpace(secret); secret != "" {
			quoted := strconv.Quote(secret)
			forms = append(forms, secret, quoted[1:len(quoted)-1], url.QueryEscape(secret), url.PathEscape(secret))
		}
	}
	slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	pairs := []string{Hidden, Hidden}
	for _, form := range forms {
		pairs = append(pairs, form, Hidden)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// Resolve replaces the placeholders in a connector's config, as far as the worker allows. What
// they resolve to is not searched again. A key that has a fault keeps its placeholder.
func (w *Worker) Resolve(raw map[string]string) (connect.Config, Secrets, []*connect.SettingError) {
	return w.providers.resolve(raw, false)
}

// resolve heeds no allow-list for the worker's own properties, so that those can hold secrets that no connector gets.
func (all providers) resolve(raw map[string]string, own bool) (cfg connect.Config, secrets Secrets, faults []*connect.SettingError) {
	cfg, secrets = connect.Config{}, Secrets{}
	for _, key := range slices.Sorted(maps.Keys(raw)) {
		cfg[key] = placeholder.ReplaceAllStringFunc(raw[key], func(text string) string {
			parts := placeholder.FindStringSubmatch(text)
			p, found := all[parts[1]]
			if !found {
				if class, usual := usualClasses[parts[1]]; usual {
					faults = append(faults, Fault(key, "the worker has no provider %[1]q; its properties need config.providers=%[1]s, config.providers.%[1]s.class=%[2]s and an allow-list", parts[1], class))
				}
				return text
			}
			value, err := p.get(parts[2], parts[3], own)
			if err != nil {
				faults = append(faults, Fault(key, "cannot resolve %s: %w", text, err))
				return text
			}
			secrets[value] = text
			return value
		})
	}
	return cfg, secrets, faults
}

func (p provider) get(path, key string, own bool) (string, error) {
	switch {
	case p.class == envProvider:
		return p.variable(path, key, own)
	case path == "":
		return "", errors.New("it needs a path and a key, with a colon between them")
	case p.class == directoryProvider:
		if filepath.Base(key) != key {
			return "", errors.New("the key must be the name of a file in the directory")
		}
		data, err := p.read(filepath.Join(path, key), own)
		return string(data), err
	}
	data, err := p.read(path, own)
	if err != nil {
		return "", err
	}
	entries, err := (&properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}).LoadBytes(data)
	if err != nil {
		return "", errors.New("the file is not a properties file") // The cause could quote it.
	}
	value, found := entries.Get(key)
	if !found {
		return "", errors.New("the file has no such key")
	}
	return value, nil
}

func (p provider) variable(path, name string, own bool) (string, error) {
	switch {
	case path != "":
		return "", errors.New("a variable has a name and no path")
	case own:
	case p.names == nil:
		return "", fmt.Errorf("no variable is readable until the worker sets %sparam.allowlist.pattern", p.prefix)
	case !p.names.MatchString(name):
		return "", fmt.Errorf("the worker's %sparam.allowlist.pattern does not allow it", p.prefix)
	}
	value, found := os.LookupEnv(name)
	if !found {
		return "", errors.New("the variable is not set")
	}
	return value, nil
}

func (p provider) read(path string, own bool) ([]byte, error) {
	if own {
		return readSecret(os.Stat, os.Open, path)
	}
	if len(p.paths) == 0 {
		return nil, fmt.Errorf("no file is readable until the worker sets %sparam.allowed.paths", p.prefix)
	}
	for _, allowed := range p.paths {
		inside, err := filepath.Rel(allowed, path)
		if err != nil || !filepath.IsLocal(inside) {
			continue
		}
		if inside == "." {
			return readSecret(os.Stat, os.Open, allowed)
		}
		// A Root follows no link out of its directory, even one that is made meanwhile.
		root, err := os.OpenRoot(allowed)
		if err != nil {
			return nil, err
		}
		data, err := readSecret(root.Stat, root.Open, inside)
		return data, errors.Join(err, root.Close())
	}
	return nil, fmt.Errorf("the file is outside the worker's %sparam.allowed.paths", p.prefix)
}

func readSecret(stat func(string) (os.FileInfo, error), open func(string) (*os.File, error), path string) ([]byte, error) {
	// Opening a pipe would wait for ever.
	if info, err := stat(path); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	file, err := open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxSecretBytes+1))
	if len(data) > maxSecretBytes {
		return nil, fmt.Errorf("the file is larger than the limit of %d bytes", maxSecretBytes)
	}
	return data, err
}
