package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/klamm-io/klamm/internal/disk"
	"github.com/klamm-io/klamm/internal/metadata"
)

// NewDirMarker names the file by which an operator vouches that an empty
// directory is a new disk, and not the mount point of one that is missing.
const NewDirMarker = "klamm.new"

// ForgetMarker names the file, in the metadata's directory, by which an operator gives up the directories that have left log.dirs.
const ForgetMarker = "klamm.forget"

// roster lists the ids of a node's directories, with commas, that of the metadata first. Each directory has a copy.
type roster string

func (r roster) ids() []string {
	return strings.FieldsFunc(string(r), func(c rune) bool { return c == ',' })
}

// isForMetadata holds even on a broker, which keeps no metadata log but is known by that directory's id.
func (id *Identity) isForMetadata() bool {
	return id != nil && (id.roster == "" || strings.HasPrefix(string(id.roster), id.DirectoryID.String()))
}

// FindMetadataDir returns the path that has been the metadata's, or else the first, so that their order does not matter.
func FindMetadataDir(fsys disk.FS, paths []string) string {
	if len(paths) == 1 {
		return paths[0]
	}
	found := slices.IndexFunc(paths, func(path string) bool { return exists(fsys, filepath.Join(path, metadata.LogName)) })
	if found < 0 {
		found = slices.IndexFunc(paths, func(path string) bool {
			id, _ := ReadIdentity(fsys, path) // OpenDirs meets the same error.
			return id.isForMetadata()
		})
	}
	return paths[max(found, 0)]
}

func exists(fsys disk.FS, path string) bool {
	_, err := fsys.Stat(path)
	return err == nil
}

// OpenDirs locks the metadata's directory, which is cfg.Path, and the log
// directories. One of the latter that cannot be used is offline. Call Claim, and then Recover.
func OpenDirs(cfg Config, logPaths []string) (*Dirs, error) {
	ds := newDirs(cfg)
	ds.metadata = ds.add(cfg, cfg.Path)
	for _, path := range logPaths {
		d := ds.metadata
		if path != cfg.Path {
			d = ds.add(cfg, path)
		}
		ds.logDirs = append(ds.logDirs, d)
	}
	if err := ds.open(); err != nil {
		ds.Abandon()
		return nil, err
	}
	ds.measure(cfg.Metrics)
	return ds, nil
}

func (ds *Dirs) open() (err error) {
	// Nothing is made or locked until the identities have been seen to fit.
	for _, d := range ds.all {
		if d.identity, err = ReadIdentity(d.fs, d.path); len(ds.all) > 1 && d.Excuse(err) != nil {
			return err
		}
	}
	missing, err := ds.checkIdentities()
	if err != nil {
		return err
	}
	for _, d := range ds.all {
		if missing && d.Err() == nil {
			if err := d.checkMounted(); err != nil && d == ds.metadata {
				return err
			} else if err != nil {
				d.fail(err)
			}
		}
		if d.Err() == nil {
			if err := d.Excuse(d.open()); err != nil {
				return err
			}
		}
	}
	if err := ds.Err(); err != nil {
		return err
	}
	if _, err := ds.checkIdentities(); err != nil { // The last holder of a lock may have just written one.
		return err
	}
	ds.hadSeveral = ds.roster != ""
	return ds.checkContents()
}

// checkMounted is for a start that misses one of the node's directories, for which no other may be taken.
func (d *Dir) checkMounted() error {
	switch {
	case d.isMarkedNew():
	case d.identity == nil:
		return fmt.Errorf("%s is empty or missing, and one of the node's directories has not been found: "+
			"mount its disk, or if this is a new disk, make an empty file named %s in it", d.path, NewDirMarker)
	case d == d.set.metadata && !d.identity.isForMetadata():
		return fmt.Errorf("%s holds no metadata, and one of the node's directories has not been found: "+
			"mount its disk, or to copy the metadata from the cluster, make an empty file named %s in %[1]s", d.path, NewDirMarker)
	}
	return nil
}

func (d *Dir) isMarkedNew() bool { return exists(d.fs, filepath.Join(d.path, NewDirMarker)) }

// Excuse takes the directory offline and returns nil if an error of its start is
// the disk's fault and the node has other directories to run on. It returns any other error.
func (d *Dir) Excuse(err error) error {
	_, ofPath := errors.AsType[*fs.PathError](err)
	_, ofSystem := errors.AsType[syscall.Errno](err)
	ofDisk := d.Err() != nil || (ofPath || ofSystem) && !errors.Is(err, disk.ErrLocked) && !disk.IsOutOfFiles(err)
	if err == nil || !ofDisk || d == d.set.metadata {
		return err
	}
	d.fail(err)
	return d.set.Err()
}

// checkIdentities reports whether some directory of the roster is not among those that could be read.
func (ds *Dirs) checkIdentities() (missing bool, err error) {
	var first *Dir
	found := map[string]*Dir{}
	for _, d := range ds.all {
		if d.identity == nil {
			continue
		}
		if first == nil {
			first, ds.roster = d, d.identity.roster
		}
		id := d.identity.DirectoryID.String()
		switch own, other := d.identity, first.identity; {
		case found[id] != nil:
			return false, fmt.Errorf("%s and %s are the same directory, or one is a copy of the other: take one out of log.dirs", found[id].path, d.path)
		case own.NodeID != other.NodeID || own.ClusterID != other.ClusterID:
			return false, fmt.Errorf("%s belongs to node %d of cluster %s, and %s to node %d of cluster %s",
				d.path, own.NodeID, own.ClusterID, first.path, other.NodeID, other.ClusterID)
		}
		found[id] = d
	}
	// Without a roster, a claimed directory and an unclaimed one for the metadata are a node that has lost its metadata.
	missing = first != nil && first != ds.metadata
	return missing || slices.ContainsFunc(ds.roster.ids(), func(id string) bool { return found[id] == nil }), nil
}

// checkContents refuses data that the node would overlook.
func (ds *Dirs) checkContents() error {
	for _, d := range ds.Online() {
		if d != ds.metadata && exists(d.fs, filepath.Join(d.path, metadata.LogName)) {
			return fmt.Errorf("%s holds a metadata log, and the node keeps its metadata in %s: set metadata.log.dir to the one that it has been using", d.path, ds.metadata.path)
		}
		if d.identity != nil && slices.Contains(ds.logDirs, d) {
			continue
		}
		switch partition, err := d.firstPartition(); {
		case err != nil:
			if err := d.Excuse(err); err != nil {
				return err
			}
		case partition == "":
		case d.identity == nil:
			return fmt.Errorf("%s holds the partition %s but no %s: restore that file, or choose another directory", d.path, partition, identityName)
		default:
			return fmt.Errorf("%s holds the partition %s but is not in log.dirs: add it there", d.path, partition)
		}
	}
	return nil
}
