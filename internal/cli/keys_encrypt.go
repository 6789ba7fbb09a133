package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/storage"
)

func newKeysEncryptCommand(out *outputFlags) *cobra.Command {
	var keys keysFlag
	cmd := &cobra.Command{
		Use: "encrypt DATA_DIR NEW_DIR --keys FILE", Short: "Make an encrypted copy of a stopped node's data directory",
		Long: `Copy a data directory that is not encrypted to a new one that is. The old one is not
changed. Point log.dirs at the copy, set klamm.encryption.keys.file, and never start
the old one again. If the copy is interrupted, delete it and start over.`,
		Example: "  klamm keys encrypt /var/lib/klamm /mnt/new/klamm --keys /etc/klamm/keys",
		Args:    takesPaths(2, "name the data directory of one stopped node, and a new directory"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if keys == "" {
				return usagef("name the key file with --keys; 'klamm keys add' makes one")
			}
			if err := encryptDir(cmd.Context(), args[0], args[1], keys, newProgress(cmd.ErrOrStderr())); err != nil {
				return err
			}
			return out.report(cmd, map[string]string{"data_dir": args[1]}, "%s is an encrypted copy. Start the node on it, and then destroy %s.", args[1], args[0])
		},
	}
	keys.register(cmd.Flags())
	return cmd
}

func encryptDir(ctx context.Context, from, to string, keys keysFlag, bar *progress) error {
	identity, err := storage.ReadIdentity(disk.OS{}, from)
	switch {
	case err != nil:
		return err
	case identity == nil:
		return fmt.Errorf("%s is not a data directory", from)
	case identity.Encrypted:
		return fmt.Errorf("%s is encrypted already", from)
	case config.IsInside(to, from) || config.IsInside(filepath.Dir(to), from):
		return fmt.Errorf("%s is inside %s; choose another place", to, from)
	case config.IsInside(string(keys), from) || config.IsInside(string(keys), to):
		return errors.New("the key file is inside a data directory; move it to another volume")
	}
	if _, err := keys.ring(); err != nil {
		return err
	}
	if entries, err := os.ReadDir(to); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if len(entries) > 1 || len(entries) == 1 && entries[0].Name() != "lost+found" {
		return fmt.Errorf("%s is not empty", to)
	}
	for _, dir := range []string{from, to} {
		if err := disk.MkdirAll(disk.OS{}, dir); err != nil {
			return err
		}
		lock, err := lockDataDir(dir)
		if err != nil {
			return err
		}
		defer func() { _ = lock.Close() }() // Nothing was written to it.
	}
	// Until the last step no node starts on the copy, where it would take missing files for lost.
	if err := storage.MarkUnfinished(disk.OS{}, to); err != nil {
		return err
	}
	fsys, err := keys.adopt(to)
	if err != nil {
		return err
	}
	defer bar.clear()
	done, total := int64(0), treeBytes(from)
	copied := func(bytes int64) {
		done += bytes
		bar.show(min(1, float64(done)/float64(max(total, 1))), fmt.Sprintf("copied %s of %s", admin.Bytes(done), admin.Bytes(total)))
	}
	if err := copyTree(ctx, fsys, from, to, copied); err != nil {
		return err
	}
	identity.Encrypted = true
	return storage.WriteIdentity(fsys, to, *identity)
}

// treeBytes is only for showing progress, and leaves faults to the copy.
func treeBytes(dir string) (total int64) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if e.IsDir() {
			total += treeBytes(filepath.Join(dir, e.Name()))
		} else if info, err := e.Info(); err == nil {
			total += info.Size()
		}
	}
	return total
}

// copyTree durably copies everything but the files that the new directory has of its own.
func copyTree(ctx context.Context, fsys disk.FS, from, to string, copied func(bytes int64)) error {
	entries, err := disk.OS{}.ReadDir(from)
	if err != nil {
		return err
	}
	for _, e := range entries {
		switch source, target := filepath.Join(from, e.Name), filepath.Join(to, e.Name); {
		case e.Name == "lost+found" || pathExists(target):
		case e.IsDir:
			if err = fsys.Mkdir(target); err == nil {
				err = copyTree(ctx, fsys, source, target, copied)
			}
		default:
			err = copyFile(fsys, source, target, copied)
		}
		if err = errors.Join(err, ctx.Err()); err != nil {
			return err
		}
	}
	return fsys.SyncDir(to)
}

func copyFile(fsys disk.FS, from, to string, copied func(bytes int64)) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	} else if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", from)
	}
	source, err := os.Open(from) //nolint:gosec // The operator names the directory.
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	target, err := fsys.Create(to)
	if err != nil {
		return err
	}
	if _, err = io.Copy(io.NewOffsetWriter(target, 0), source); err == nil {
		// Retention goes by this time where records have none.
		err = os.Chtimes(to, time.Time{}, info.ModTime())
		copied(info.Size())
	}
	return errors.Join(err, target.Sync(), target.Close())
}
