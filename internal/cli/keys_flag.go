package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/crypt"
	"github.com/klamm-io/klamm/internal/node"
	"github.com/klamm-io/klamm/internal/quorum"
	"github.com/klamm-io/klamm/internal/storage"
)

// keysFlag is the key file with which an offline command reads encrypted files, or empty.
type keysFlag string

func (k *keysFlag) register(flags *pflag.FlagSet) {
	flags.StringVar((*string)(k), "keys", "", "the key `file` of an encrypted data directory")
}

// ring returns nil if the flag was not given.
func (k *keysFlag) ring() (*crypt.Ring, error) {
	if *k == "" {
		return nil, nil
	}
	_, ring, err := readKeyFile(string(*k))
	return ring, err
}

func readKeyFile(path string) ([]byte, *crypt.Ring, error) {
	file, err := os.Open(path) //nolint:gosec // The operator names the file.
	if err != nil {
		return nil, nil, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, crypt.MaxKeyFileBytes+1))
	if err != nil {
		return nil, nil, err
	}
	ring, err := crypt.ParseRing(text)
	if err != nil {
		return text, nil, fmt.Errorf("the key file %s: %w", path, err)
	}
	return text, ring, nil
}

func needsKeys(path string) error {
	return fmt.Errorf("%s is encrypted; name its key file with --keys", path)
}

// isEncrypted goes by a file's header or, if that is torn or damaged, by the data directory around it.
func isEncrypted(file *os.File) (bool, error) {
	if name, err := crypt.KeyName(file); err != nil || name != "" {
		return name != "", err
	}
	return pathExists(filepath.Join(filepath.Dir(file.Name()), "..", crypt.ListName)), nil
}

// contentsOf decrypts a file if need be. The ring may be nil.
func contentsOf(file *os.File, ring *crypt.Ring) (*io.SectionReader, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	switch encrypted, err := isEncrypted(file); {
	case err != nil || !encrypted:
		return io.NewSectionReader(file, 0, info.Size()), err
	case ring == nil:
		return nil, needsKeys(file.Name())
	}
	contents, err := crypt.NewReader(file, info.Size(), ring)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name(), err)
	}
	return contents, nil
}

// readLog reads a metadata log's directory, or one file of it.
func (k *keysFlag) readLog(path string) (quorum.Log, error) {
	ring, err := k.ring()
	if err != nil {
		return quorum.Log{}, err
	}
	files := []string{path}
	if entries, err := os.ReadDir(path); err == nil {
		files = nil
		for _, e := range entries {
			if e.Type().IsRegular() {
				files = append(files, filepath.Join(path, e.Name()))
			}
		}
	}
	for _, name := range files {
		// Whatever cannot be read here is left for the log's own reader to report.
		if file, err := os.Open(name); err == nil { //nolint:gosec // The operator names the file.
			encrypted, _ := isEncrypted(file)
			if _ = file.Close(); encrypted && ring == nil {
				return quorum.Log{}, needsKeys(path)
			} else if encrypted {
				return quorum.ReadLog(crypt.New(disk.OS{}, ring, storage.IsPlainFile), path)
			}
		}
	}
	return quorum.ReadLog(disk.OS{}, path)
}

// writing returns the file system through which to change a locked data directory.
func (k *keysFlag) writing(dir string) (disk.FS, error) {
	if encrypted, _, err := node.DirIsEncrypted(disk.OS{}, dir); err != nil || !encrypted {
		return disk.OS{}, err
	}
	return k.adopt(dir)
}

func (k *keysFlag) adopt(dir string) (*crypt.FS, error) {
	ring, err := k.ring()
	if err != nil {
		return nil, err
	} else if ring == nil {
		return nil, needsKeys(dir)
	}
	fsys := crypt.New(disk.OS{}, ring, storage.IsPlainFile)
	if _, err = fsys.Adopt(dir, ring); errors.Is(err, crypt.ErrKey) {
		err = fmt.Errorf("cannot open %s with the keys in %s: %w", dir, *k, err)
	}
	return fsys, err
}
