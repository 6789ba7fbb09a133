package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/metadata"
	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

func TestOnlyItsOwnerRewritesADataDirectory(t *testing.T) {
	const other = 54321
	dir := t.TempDir()
	identity := filepath.Join(dir, "meta.properties")
	tn.Equal(t, "writing", os.WriteFile(identity, nil, 0o600), nil)
	tn.Equal(t, "the owner", checkOwner(dir, os.Geteuid()), nil)
	tn.Equal(t, "another is refused", strings.Contains(fmt.Sprint(checkOwner(dir, other)), "sudo -u "), true)
	if os.Geteuid() != 0 {
		return // Only root can give files away.
	}
	tn.Equal(t, "giving the file away", os.Chown(identity, other, other), nil)
	tn.Equal(t, "the node's user, in root's volume", checkOwner(dir, other), nil)

	tn.Equal(t, "making the log", os.Mkdir(filepath.Join(dir, metadata.LogName), 0o700), nil)
	tn.Equal(t, "giving the directory away", os.Chown(dir, other, other), nil)
	execute(t, strings.NewReader(""), "quorum", "recover", dir, "--yes").fails(exitFailure, "sudo -u '#54321'")
	_, err := os.Stat(filepath.Join(dir, dataDirLock))
	tn.Equal(t, "no lock is left", os.IsNotExist(err), true)
}
