package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/disk/crypt"
	"github.com/klamm-io/klamm/internal/node"
	"github.com/klamm-io/klamm/internal/storage"
)

func newKeysCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keys",
		Short: "Manage the master keys of encryption at rest",
		Example: `  klamm keys add /etc/klamm/keys
  klamm keys needed /var/lib/klamm
  klamm keys rewrap /var/lib/klamm --keys /etc/klamm/keys`,
	}
	out := &outputFlags{}
	out.register(cmd)
	cmd.AddCommand(newKeysAddCommand(out), newKeysListCommand(out), newKeysNeededCommand(out), newKeysRewrapCommand(out), newKeysEncryptCommand(out))
	return cmd
}

// takesPaths accepts so many arguments, none of them empty.
func takesPaths(count int, advice string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != count || slices.Contains(args, "") {
			return errors.New(advice)
		}
		return nil
	}
}

func newKeysAddCommand(out *outputFlags) *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use: "add KEY_FILE", SuggestFor: []string{"new", "create"},
		Short: "Add a random key to a key file, which is made if missing",
		Long: `Add a random key to the end of a key file. New files go under the last key, on a
running node within 10 seconds. Back the file up: the data is lost without it.`,
		Example: "  klamm keys add /etc/klamm/keys\n  klamm keys add /etc/klamm/keys --name autumn",
		Args:    takesPaths(1, "name one key file"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if name == "" {
				name = time.Now().UTC().Format("20060102-150405")
			}
			if err := addKey(args[0], name); err != nil {
				return err
			}
			return out.report(cmd, map[string]string{"key": name}, "Added the key %s to %s. Back that file up: the data is lost without it.", name, args[0])
		},
	}
	cmd.Flags().StringVar(&name, "name", "", "the key's `name` (default: the date and time)")
	return cmd
}

// addKey appends, so that no crash or second writer can lose a key, and the file keeps its owner and mode.
func addKey(path, name string) error {
	line, err := crypt.NewKeyLine(name)
	if err != nil {
		return usagef("--name: %v", err)
	}
	text, ring, err := readKeyFile(path)
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, crypt.ErrNoKeys):
		return err
	case ring != nil && ring.Check(name) != "":
		return fmt.Errorf("%s already has a key named %s; choose another with --name", path, name)
	case bytes.IndexByte(text, 0) >= 0:
		return fmt.Errorf("%s is UTF-16; save it as UTF-8 before adding to it", path)
	case len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")):
		line = "\n" + line
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600) //nolint:gosec // The operator names the file.
	if err != nil {
		return err
	}
	_, err = file.WriteString(line)
	return errors.Join(err, file.Sync(), file.Close(), disk.OS{}.SyncDir(filepath.Dir(path)))
}

type listedKey struct {
	Key         string `json:"key"`
	Fingerprint string `json:"fingerprint"`
	// Active marks the key of new files.
	Active bool `json:"active"`
}

func newKeysListCommand(out *outputFlags) *cobra.Command {
	return &cobra.Command{
		Use: "list KEY_FILE", Short: "List the keys in a key file, without their secrets",
		Example: "  klamm keys list /etc/klamm/keys",
		Args:    takesPaths(1, "name one key file"),
		RunE: func(cmd *cobra.Command, args []string) error {
			_, ring, err := readKeyFile(args[0])
			if err != nil {
				return err
			}
			var listed []listedKey
			t := newTable("KEY", "FINGERPRINT", "USE")
			for _, name := range ring.Names() {
				use := "old files"
				if name == ring.Active() {
					use = "new files"
				}
				t.row(name, ring.Check(name), use)
				listed = append(listed, listedKey{name, ring.Check(name), name == ring.Active()})
			}
			return out.show(cmd, listed, t)
		},
	}
}

func checkEncryptedDir(dir string) error {
	if _, err := os.Stat(dir); err != nil {
		return err
	}
	encrypted, _, err := node.DirIsEncrypted(disk.OS{}, dir)
	if err == nil && !encrypted {
		return fmt.Errorf("%s is not an encrypted data directory", dir)
	}
	return err
}

type neededKey struct {
	Key   string `json:"key"`
	Files int    `json:"files"`
	// Objects is null unless the tier was searched.
	Objects *int `json:"objects"`
}

func newKeysNeededCommand(out *outputFlags) *cobra.Command {
	var properties string
	cmd := &cobra.Command{
		Use: "needed DATA_DIR", Short: "List the keys that a data directory needs",
		Long: `List the keys without which a data directory does not open, and how many files are
under each. It takes no key, and the node may be running. A key stays needed, even
with no files, until 'klamm keys rewrap'.

With --tier, it also counts the objects in the tier, at one small read for each.
Every broker needs their keys until retention has removed them.`,
		Example: "  klamm keys needed /var/lib/klamm\n  klamm keys needed /var/lib/klamm --tier server.properties",
		Args:    takesPaths(1, "name one data directory"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkEncryptedDir(args[0]); err != nil {
				return err
			}
			files, err := crypt.Survey(disk.OS{}, args[0], storage.IsPlainFile)
			if err != nil {
				return err
			}
			t := newTable("KEY", "FILES", "OBJECTS")
			var tiered map[string]int
			if properties == "" {
				t = newTable("KEY", "FILES")
				defer notef(cmd.ErrOrStderr(), tierKeysAdvice)
			} else if tiered, err = surveyTier(cmd.Context(), properties, newProgress(cmd.ErrOrStderr())); err != nil {
				return err
			}
			names := slices.AppendSeq(slices.Collect(maps.Keys(files)), maps.Keys(tiered))
			slices.Sort(names)
			needed := []neededKey{}
			for _, name := range slices.Compact(names) {
				key, row := neededKey{Key: name, Files: files[name]}, []string{name, strconv.Itoa(files[name])}
				if tiered != nil {
					key.Objects, row = new(tiered[name]), append(row, strconv.Itoa(tiered[name]))
				}
				t.row(row...)
				needed = append(needed, key)
			}
			return out.show(cmd, needed, t)
		},
	}
	cmd.Flags().StringVar(&properties, "tier", "", "also count the objects in the tier that this properties `file` names")
	return cmd
}

func newKeysRewrapCommand(out *outputFlags) *cobra.Command {
	var keys keysFlag
	cmd := &cobra.Command{
		Use: "rewrap DATA_DIR --keys FILE", Short: "Put a stopped node's files under the last key, so that the others can go",
		Long: `Wrap the data key of every file under the last key of the key file. Only headers are
written. If it is interrupted, keep all the keys and run it again. Objects in a tier
are not rewrapped.`,
		Example: "  klamm keys rewrap /var/lib/klamm --keys /etc/klamm/keys",
		Args:    takesPaths(1, "name the data directory of one stopped node"),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := args[0]
			if err := checkEncryptedDir(dir); err != nil {
				return err
			}
			lock, err := lockDataDir(dir)
			if err != nil {
				return err
			}
			defer func() { _ = lock.Close() }() // Nothing was written to it.
			count, err := rewrapDir(cmd.Context(), dir, keys, newProgress(cmd.ErrOrStderr()))
			if err != nil {
				return err
			}
			defer notef(cmd.ErrOrStderr(), tierKeysAdvice)
			return out.report(cmd, map[string]int{"files": count},
				"Rewrapped %s. %s now needs only the last key; its backups need the keys that they were made with.", counted(count, "file"), dir)
		},
	}
	keys.register(cmd.Flags())
	return cmd
}

// rewrapDir takes a directory that is locked. A signal stops it between two files.
func rewrapDir(ctx context.Context, dir string, keys keysFlag, bar *progress) (int, error) {
	fsys, err := keys.adopt(dir)
	if err != nil {
		return 0, err
	}
	files, err := crypt.Survey(disk.OS{}, dir, storage.IsPlainFile)
	if err != nil {
		return 0, err
	}
	var done, total int
	for _, count := range files {
		total += count
	}
	defer bar.clear()
	fsys.FS = visitedDisk{fsys.FS, func(path string) error {
		if filepath.Base(path) != crypt.ListName {
			done++
			bar.showCount(done, total, "file")
		}
		return ctx.Err()
	}}
	count, err := fsys.Rewrap(dir)
	if errors.Is(err, context.Canceled) {
		err = errors.New("the rewrap was interrupted; keep all the keys, and run the same command to go on")
	}
	return count, err
}
