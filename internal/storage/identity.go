package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	// FormatVersion is the layout of the data directories that this release makes.
	FormatVersion = 1
	// CompactedFormatVersion is that of a directory once a cleaning has replaced
	// segments in it. Earlier releases would take an interrupted swap for lost files.
	CompactedFormatVersion = 2
	// TransactionalFormatVersion is that of a directory from its first transactional
	// batch or marker on. Earlier releases would serve aborted records as committed.
	TransactionalFormatVersion = 3
	// EncryptedFormatVersion is that of an encrypted directory from the start. Earlier releases would take it for damaged.
	EncryptedFormatVersion = 4
	// SeveralDirsFormatVersion is that of a directory whose node has had others, encrypted or not.
	// Earlier releases would take the partitions of the others for lost.
	SeveralDirsFormatVersion = 5
	// MaxFormatVersion is the highest that this release reads.
	MaxFormatVersion = SeveralDirsFormatVersion
)

// Identity ties a data directory to one node of one cluster.
type Identity struct {
	ClusterID   string
	NodeID      int32
	DirectoryID metadata.ID
	// Encrypted is set if every file is, other than those of IsPlainFile.
	Encrypted bool
	roster    roster
}

// IsPlainFile reports whether a file of an encrypted directory is stored as it is. These
// hold only ids and offsets, and are read without a key or overwritten in place.
func IsPlainFile(path string) bool {
	switch strings.TrimSuffix(filepath.Base(path), disk.TempSuffix) {
	case NewDirMarker, ForgetMarker, identityName, kafkaIdentityName, lockName, marksName, topicIDName:
		return true
	}
	return false
}

func (id Identity) encode(version int) []byte {
	var rest string
	if id.Encrypted {
		version, rest = max(version, EncryptedFormatVersion), "encrypted=true\n"
	}
	if id.roster != "" {
		version, rest = max(version, SeveralDirsFormatVersion), rest+"directories="+string(id.roster)+"\n"
	}
	return fmt.Appendf(nil, "format.version=%d\ncluster.id=%s\nnode.id=%d\ndirectory.id=%s\n%s",
		version, id.ClusterID, id.NodeID, id.DirectoryID, rest)
}

// WriteIdentity durably claims a locked directory that is new, or an encrypted copy of another.
func WriteIdentity(fsys disk.FS, dir string, id Identity) error {
	return disk.Replace(fsys, filepath.Join(dir, identityName), id.encode(FormatVersion))
}

// MarkUnfinished has every release refuse a directory until WriteIdentity.
func MarkUnfinished(fsys disk.FS, dir string) error {
	return disk.Replace(fsys, filepath.Join(dir, identityName), []byte("unfinished=true\n"))
}

// raiseFormat durably gives the directory a format version, unless it has that or a later one.
func (d *Dir) raiseFormat(version int32) error {
	if d.format.Load() >= version {
		return nil
	}
	d.syncingNames.enter()
	defer d.syncingNames.leave()
	if err := d.Err(); err != nil || d.identity == nil || d.format.Load() >= version {
		return err
	}
	name := filepath.Join(d.path, identityName)
	data, err := disk.ReadFile(d.fs, name)
	if stored, _ := strconv.ParseInt(parseProperties(data)["format.version"], 10, 32); int32(stored) >= version {
		// The last process may not have lived to sync the name.
		err = disk.Synced(d.fs.SyncDir(d.path))
	} else if err == nil {
		err = disk.Replace(d.fs, name, d.identity.encode(int(version)))
	}
	if err == nil {
		d.format.Store(version)
	}
	return d.fault(err)
}

func parseProperties(data []byte) map[string]string {
	fields := map[string]string{}
	for line := range strings.Lines(string(data)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		fields[key] = value
	}
	return fields
}

// ReadIdentity returns nil for a directory that no node has claimed. It changes nothing.
func ReadIdentity(fsys disk.FS, dir string) (*Identity, error) {
	name := filepath.Join(dir, identityName)
	data, err := disk.ReadFile(fsys, name)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := fsys.Stat(filepath.Join(dir, kafkaIdentityName)); err == nil {
			return nil, fmt.Errorf("%s is a log directory of Apache Kafka, which Klamm cannot run on: choose another directory", dir)
		}
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	fields := parseProperties(data)
	if fields[importKey] != "" {
		return nil, fmt.Errorf("%s is an import that was not finished: run the same 'klamm import' again", dir)
	}
	if fields["unfinished"] != "" {
		return nil, fmt.Errorf("%s is a copy that was not finished: delete it, and copy the original again", dir)
	}
	version, versionErr := strconv.Atoi(fields["format.version"])
	if version > MaxFormatVersion {
		return nil, fmt.Errorf("%s has format version %d, and this release of Klamm reads up to %d: run a newer release", dir, version, MaxFormatVersion)
	}
	node, nodeErr := strconv.ParseInt(fields["node.id"], 10, 32)
	directory, directoryErr := metadata.ParseID(fields["directory.id"])
	encrypted := fields["encrypted"] == "true"
	others := roster(fields["directories"])
	if (others != "") != (version == SeveralDirsFormatVersion) {
		return nil, fmt.Errorf("%s is damaged: format.version=%d and a list of directories go together", name, SeveralDirsFormatVersion)
	}
	if others == "" && encrypted != (version == EncryptedFormatVersion) {
		return nil, fmt.Errorf("%s is damaged: format.version=%d and encrypted=true go together", name, EncryptedFormatVersion)
	}
	if errors.Join(versionErr, nodeErr, directoryErr) != nil || version < 1 || fields["cluster.id"] == "" {
		return nil, fmt.Errorf("%s is damaged: it must give format.version, cluster.id, node.id and directory.id", name)
	}
	return &Identity{ClusterID: fields["cluster.id"], NodeID: int32(node), DirectoryID: directory, Encrypted: encrypted, roster: others}, nil
}
