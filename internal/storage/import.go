package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/klamm-io/klamm/internal/disk"
)

// importKey, in the place of an identity, has the fingerprint of an import that is under way.
const importKey = "import"

// FindImport returns the fingerprint of the unfinished import in a directory, or
// "" if that is empty or missing. It fails for any other, and changes nothing.
func FindImport(fsys disk.FS, dir string) (string, error) {
	entries, err := fsys.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	switch data, err := disk.ReadFile(fsys, filepath.Join(dir, identityName)); {
	case err == nil && parseProperties(data)[importKey] == "":
		return "", fmt.Errorf("%s is a data directory already: start it, or import into a new one", dir)
	case !errors.Is(err, fs.ErrNotExist):
		return parseProperties(data)[importKey], err
	}
	for _, e := range entries {
		if e.Name != "lost+found" && e.Name != lockName && e.Name != identityName+disk.TempSuffix {
			return "", fmt.Errorf("%s is not empty: import into a new directory", dir)
		}
	}
	return "", nil
}

// OpenImport is OpenDir for an empty directory, or one that holds part of the
// same import. Every release refuses the directory until FinishImport.
func OpenImport(cfg Config, fingerprint string) (*Dir, error) {
	d, err := openDir(cfg, func(fsys disk.FS, dir string) (*Identity, error) { return nil, checkImport(fsys, dir, fingerprint) })
	if err != nil {
		return nil, err
	}
	// Even if it is there, since the last process may not have lived to sync the name.
	if err := disk.Replace(d.fs, filepath.Join(d.path, identityName), fmt.Appendf(nil, "unfinished=true\n%s=%s\n", importKey, fingerprint)); err != nil {
		d.Abandon()
		return nil, err
	}
	return d, nil
}

func checkImport(fsys disk.FS, dir, fingerprint string) error {
	found, err := FindImport(fsys, dir)
	if err == nil && found != "" && found != fingerprint {
		return fmt.Errorf("%s holds part of another import", dir)
	}
	return err
}

// FinishImport closes the directory, and once all of it is durable gives it its identity.
func (d *Dir) FinishImport(id Identity, fingerprint string) error {
	if err := d.Close(); err != nil {
		return err
	}
	lock, err := d.fs.Lock(filepath.Join(d.path, lockName))
	if err != nil {
		return err
	}
	if err = checkImport(d.fs, d.path, fingerprint); err == nil {
		err = disk.Replace(d.fs, filepath.Join(d.path, identityName), id.encode(TransactionalFormatVersion))
	}
	return errors.Join(err, lock.Close())
}
