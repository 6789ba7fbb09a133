package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/disk"
)

// dataDirLock is the file that a running node holds locked.
const dataDirLock = ".lock"

// lockDataDir comes before any write to a stopped node's directory.
func lockDataDir(dir string) (io.Closer, error) {
	if err := checkOwner(dir, os.Geteuid()); err != nil {
		return nil, err
	}
	lock, err := disk.OS{}.Lock(filepath.Join(dir, dataDirLock))
	if errors.Is(err, disk.ErrLocked) {
		return nil, fmt.Errorf("a node is running in %s; stop it first", dir)
	}
	return lock, err
}

// checkOwner refuses a user whose files the directory's node could not open.
func checkOwner(dir string, uid int) error {
	owner, known := ownerOf(dir)
	if known && owner == 0 {
		// A mounted volume is often root's and open to a group. Then only the node's files say who runs it.
		owner, known = ownerOf(filepath.Join(dir, "meta.properties"))
	}
	if !known || owner == uid {
		return nil
	}
	name := "#" + strconv.Itoa(owner)
	if u, err := user.LookupId(strconv.Itoa(owner)); err == nil {
		name = u.Username
	}
	return fmt.Errorf("%s belongs to the user %s, whose node could not open the files that you would leave there; run this command with sudo -u %s",
		dir, name, admin.ShellWord(name))
}

// ownerOf leaves a path that cannot be read for the next step to report.
func ownerOf(path string) (uid int, known bool) {
	if info, err := os.Stat(path); err == nil {
		if stat, ok := info.Sys().(*syscall.Stat_t); ok {
			return int(stat.Uid), true
		}
	}
	return 0, false
}
