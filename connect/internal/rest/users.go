package rest

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/connect/internal/settings"
	"github.com/klamm-io/klamm/internal/config"
)

const (
	usersKey      = "klamm.rest.users.file"
	hostsKey      = "klamm.rest.allowed.hosts"
	jaasKey       = "klamm.rest.jaas.file"
	extensionsKey = "rest.extension.classes"

	extensionPackage = "org.apache.kafka.connect.rest.basic.auth.extension."
	basicExtension   = "BasicAuthSecurityRestExtension"
	fileModule       = "PropertyFileLoginModule"

	// rereadAfter is how long a change of the users' file may go unnoticed.
	rereadAfter = time.Second
)

// users follows a file of lines of NAME=PASSWORD.
type users struct {
	path   string
	logger *slog.Logger

	mu        sync.Mutex
	passwords map[string]string
	readAt    time.Time
}

// loadUsers returns nil if the settings ask for no Basic authentication.
func loadUsers(cfg connect.Config, logger *slog.Logger) (*users, error) {
	for name := range cfg {
		// A slip in a key would leave the API open.
		if strings.HasPrefix(name, "klamm.rest.") && !slices.Contains([]string{usersKey, hostsKey, jaasKey}, name) {
			return nil, settings.Fault(name, "there is no such key; there are %s, %s and %s", usersKey, jaasKey, hostsKey)
		} else if strings.HasPrefix(name, "rest.extension") && name != extensionsKey {
			return nil, settings.Fault(name, "there is no such key; there is %s", extensionsKey)
		}
	}
	path, err := usersFile(cfg)
	if err != nil || path == "" {
		return nil, err
	}
	u := &users{path: path, logger: logger}
	if err := u.read(); err != nil {
		return nil, fmt.Errorf("the REST API's users: %w", err)
	}
	return u, nil
}

func usersFile(cfg connect.Config) (string, error) {
	extensions := cfg.List(extensionsKey)
	if slices.ContainsFunc(extensions, func(class string) bool { return strings.TrimPrefix(class, extensionPackage) != basicExtension }) {
		return "", settings.Fault(extensionsKey, "the only extension is %s", extensionPackage+basicExtension)
	}
	if path, set := cfg[usersKey]; set && path == "" {
		return "", settings.Fault(usersKey, "is empty; name a file, or remove the key to let anyone in")
	} else if set || len(extensions) == 0 && cfg[jaasKey] == "" {
		return path, nil
	}
	entries, err := config.ReadJAASSection(cfg[jaasKey], os.Getenv("KAFKA_OPTS"), "KafkaConnect")
	if err == nil && (len(entries) != 1 || entries[0].Module != extensionPackage+fileModule || entries[0].Options["file"] == "") {
		err = settings.Fault(extensionsKey, "needs %s, or a JAAS file in %s or KAFKA_OPTS whose KafkaConnect section has one %s with a file",
			usersKey, jaasKey, fileModule)
	}
	if err != nil {
		return "", err
	}
	return entries[0].Options["file"], nil
}

// read leaves nobody admitted if it fails, since the file may have been changed to shut someone out.
func (u *users) read() (err error) {
	u.readAt = time.Now()
	if u.passwords, err = config.ReadPasswords(u.path); err == nil && len(u.passwords) == 0 {
		err = fmt.Errorf("%s has no line of NAME=PASSWORD", u.path)
	}
	return err
}

func (u *users) admit(name, password string) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	if time.Since(u.readAt) > rereadAfter {
		had := len(u.passwords) > 0
		if err := u.read(); had && err != nil {
			u.logger.Error("nobody can log in to the REST API", "err", err)
		}
	}
	// Digests take the same time to compare whatever the lengths.
	want, got := sha256.Sum256([]byte(u.passwords[name])), sha256.Sum256([]byte(password))
	return subtle.ConstantTimeCompare(want[:], got[:]) == 1 && password != ""
}
