package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/config"
)

const (
	profileVariable   = "KLAMM_PROFILE"
	configDirVariable = "KLAMM_CONFIG_DIR"
	profileSuffix     = ".properties"
	// defaultProfileFile holds the name that 'klamm profile use' was given.
	defaultProfileFile  = "default"
	maxProfileNameBytes = 64
)

func profileDir() (string, error) {
	if dir := os.Getenv(configDirVariable); dir != "" {
		return filepath.Join(dir, "profiles"), nil
	}
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("there is no place for profiles: %w; set %s", err, configDirVariable)
	}
	return filepath.Join(dir, "klamm", "profiles"), nil
}

func profilePath(name string) (string, error) {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	if name == "" || len(name) > maxProfileNameBytes || name[0] == '.' || strings.Trim(name, allowed) != "" {
		return "", usagef("a profile's name has up to %d letters, digits, dots, dashes and underscores, unlike %q; --command-config takes a path", maxProfileNameBytes, name)
	}
	dir, err := profileDir()
	return filepath.Join(dir, name+profileSuffix), err
}

type missingProfileError struct{ name string }

func (e missingProfileError) Error() string {
	return fmt.Sprintf("profile %q does not exist; 'klamm profile list' shows those that do", e.name)
}

func readProfile(name string) (clientProperties, error) {
	path, err := profilePath(name)
	if err != nil {
		return nil, err
	}
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, missingProfileError{name}
	case err == nil && info.Mode().Perm()&0o077 != 0:
		return nil, fmt.Errorf("profile %q is open to other users; run chmod 600 %s", name, admin.ShellWord(path))
	}
	return config.ReadClientFile(path)
}

// defaultProfile returns "" if there is none. A service's account may have no
// home, or one that is closed to it, and must still be able to run commands.
func defaultProfile() (string, error) {
	dir, noHome := profileDir()
	if noHome != nil || !pathExists(filepath.Join(dir, defaultProfileFile)) {
		return "", nil
	}
	name, err := os.ReadFile(filepath.Join(dir, defaultProfileFile))
	return strings.TrimSpace(string(name)), err
}

// setDefaultProfile takes "" for none.
func setDefaultProfile(name string) error {
	dir, err := profileDir()
	if err != nil {
		return err
	}
	return writePrivate(filepath.Join(dir, defaultProfileFile), []byte(name+"\n"))
}

// writePrivate replaces a file in one step, with one that only its owner could ever read.
func writePrivate(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err = cmp.Or(err, file.Sync(), file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name())
	}
	return err
}
