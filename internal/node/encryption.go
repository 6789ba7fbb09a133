package node

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"
	"time"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/crypt"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/storage"
)

// keysInterval is how often the key file is read again.
const keysInterval = 10 * time.Second

// keys is the encryption of the data directory.
type keys struct {
	fs *crypt.FS
	// text is what the key file held when it was last put to use whole, and active the key of new files.
	text   []byte
	active string
}

// DirIsEncrypted says how a data directory is stored. One that holds nothing yet may become either.
func DirIsEncrypted(stored disk.FS, dir string) (encrypted, decided bool, err error) {
	switch info, err := stored.Stat(dir); {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || err == nil && !info.IsDir:
		return false, false, nil // Opening it will make it, or say what is wrong.
	case err != nil:
		// Taken for plain, an encrypted directory would be cut as damaged.
		return false, false, fmt.Errorf("looking at the data directory: %w", err)
	}
	if identity, err := storage.ReadIdentity(stored, dir); err != nil {
		return false, false, err
	} else if identity != nil {
		return identity.Encrypted, true, nil
	}
	// A first start lists its key, then writes the metadata log, and then claims the directory.
	if listed, err := crypt.HasList(stored, dir); err != nil || listed {
		return listed, listed, err
	}
	entries, err := stored.ReadDir(filepath.Join(dir, metadata.LogName))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return false, len(entries) > 0, err
}

func (n *Node) checkEncryption(stored disk.FS, dir string) error {
	keysFile := n.broker().KeysFile
	switch encrypted, decided, err := DirIsEncrypted(stored, dir); {
	case err != nil:
		return err
	case encrypted && keysFile == "":
		return fmt.Errorf("%s is encrypted: set klamm.encryption.keys.file to the file with its keys", dir)
	case decided && !encrypted && keysFile != "":
		return fmt.Errorf("%s holds data that is not encrypted, and klamm.encryption.keys.file is set: remove that setting, "+
			"or make an encrypted copy with 'klamm keys encrypt', or start with an empty directory and let the cluster fill it", dir)
	}
	return nil
}

// encrypt puts the encrypting layer over the node's file system, if it has keys. It changes no file.
func (n *Node) encrypt(dir string) error {
	if err := n.checkEncryption(n.cfg.FS, dir); err != nil || n.broker().KeysFile == "" {
		return err
	}
	text, err := n.cfg.ReadFile(n.broker().KeysFile)
	if err != nil {
		return fmt.Errorf("klamm.encryption.keys.file: %w", err)
	}
	ring, err := crypt.ParseRing(text)
	if err != nil {
		return fmt.Errorf("the key file %s: %w", n.broker().KeysFile, err)
	}
	n.keys = &keys{fs: crypt.New(n.cfg.FS, ring, storage.IsPlainFile), text: text}
	n.cfg.FS = n.keys.fs
	if err := n.keys.fs.Check(dir); err != nil {
		return fmt.Errorf("cannot open %s with the keys in %s: %w", dir, n.broker().KeysFile, err)
	}
	return nil
}

// adoptKeys runs once the directory is locked, and before anything is written to it.
// It checks again, since the last holder of the lock may have just begun the directory.
func (n *Node) adoptKeys() error {
	stored := n.cfg.FS
	if n.keys != nil {
		stored = n.keys.fs.FS
	}
	for _, d := range n.dirs.Online() {
		if err := d.Excuse(n.checkEncryption(stored, d.Path())); err != nil {
			return err
		}
	}
	if n.keys == nil {
		return nil
	}
	if err := n.useKeys(n.keys.text); err != nil {
		return fmt.Errorf("cannot open %s with the keys in %s: %w", n.dirs.Metadata().Path(), n.broker().KeysFile, err)
	}
	n.background(n.watchKeys)
	return nil
}

func (n *Node) useKeys(text []byte) error {
	ring, err := crypt.ParseRing(text)
	if err != nil {
		return err
	}
	online := n.dirs.Online()
	var paths []string
	for _, d := range online {
		paths = append(paths, d.Path())
	}
	active, err := n.keys.fs.AdoptAll(paths, ring, func(i int, err error) error {
		if err = online[i].Excuse(err); err != nil && len(paths) > 1 {
			return fmt.Errorf("%s: %w", paths[i], err)
		}
		return err
	})
	if err != nil {
		return err
	}
	if active != n.keys.active {
		n.cfg.Logger.Info("new files are encrypted under a master key", "key", active)
	}
	if active != ring.Active() {
		if n.keys.text != nil {
			n.cfg.Logger.Warn("the disk is full, so a new master key is not yet in use", "key", ring.Active())
		}
		text = nil // So that the next reading tries again.
	}
	n.keys.text, n.keys.active = text, active
	return nil
}

func (n *Node) watchKeys(ctx context.Context) {
	ticker := time.NewTicker(keysInterval)
	defer ticker.Stop()
	for reported := ""; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		text, err := n.cfg.ReadFile(n.broker().KeysFile)
		if err == nil && (n.keys.text == nil || !bytes.Equal(text, n.keys.text)) && n.dirs.Err() == nil {
			err = n.useKeys(text)
		}
		if err == nil {
			reported = ""
		} else if err.Error() != reported {
			reported = err.Error()
			n.cfg.Logger.Error("cannot use the key file as it now is, and neither could a start; going on with the keys in memory", "file", n.broker().KeysFile, "err", err)
		}
	}
}
