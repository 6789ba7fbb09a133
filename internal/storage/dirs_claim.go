package storage

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klamm-io/klamm/internal/metadata"
)

// Claim durably gives the new directories the node's identity, and tells each
// directory of the others. The directory id in node is for the metadata's.
func (ds *Dirs) Claim(node Identity, random io.Reader) error {
	ds.awaited = ds.countAwaited()
	return ds.enroll(node, random)
}

// enroll spends the operator's markers only once they have had their effect.
func (ds *Dirs) enroll(node Identity, random io.Reader) error {
	if err := ds.writeIdentities(node, random); err != nil || ds.awaited > 0 {
		return err
	}
	for _, d := range ds.Online() {
		for _, marker := range []string{NewDirMarker, ForgetMarker} {
			if path := filepath.Join(d.path, marker); exists(d.fs, path) {
				if err := d.Excuse(d.fs.Remove(path)); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// countAwaited lets each new disk stand for one that is missing.
func (ds *Dirs) countAwaited() int {
	missing := len(slices.DeleteFunc(ds.roster.ids(), func(id string) bool {
		return slices.ContainsFunc(ds.Online(), func(d *Dir) bool { return d.identity != nil && d.identity.DirectoryID.String() == id })
	}))
	if ds.FirstOffline() != nil {
		return missing
	}
	if exists(ds.metadata.fs, filepath.Join(ds.metadata.path, ForgetMarker)) {
		return 0
	}
	if len(slices.DeleteFunc(ds.Online(), func(d *Dir) bool { return !d.isMarkedNew() })) >= missing {
		return 0
	}
	return missing
}

// forgetAwaited gives up the directories that have left log.dirs, unless a log may be in one.
func (ds *Dirs) forgetAwaited(specs []Spec, homes []*Dir) error {
	if ds.awaited == 0 || ds.FirstOffline() != nil {
		return nil
	}
	if i := slices.Index(homes, nil); i >= 0 {
		return fmt.Errorf("partition %s is in none of the log directories, and one that the node has used is no longer in log.dirs: "+
			"put it back, or to give up its replicas, and the records of those that have no other copy, make an empty file named %s",
			specs[i].ID, filepath.Join(ds.metadata.path, ForgetMarker))
	}
	ds.awaited = 0
	return ds.enroll(*ds.metadata.identity, nil) // No directory needs an id any more.
}

func (ds *Dirs) writeIdentities(node Identity, random io.Reader) (err error) {
	online := ds.Online()
	identities := make([]Identity, len(online))
	var ids []string
	for i, d := range online {
		switch identities[i] = node; {
		case d.identity != nil && d.identity.ClusterID != node.ClusterID:
			return fmt.Errorf("%s belongs to cluster %s, and the node to cluster %s", d.path, d.identity.ClusterID, node.ClusterID)
		case d.identity != nil:
			identities[i] = *d.identity
		case d != ds.metadata:
			if identities[i].DirectoryID, err = metadata.NewID(random); err != nil {
				return err
			}
		}
		ids = append(ids, identities[i].DirectoryID.String())
	}
	if len(online) < len(ds.all) || ds.awaited > 0 {
		ids = append(ids, ds.roster.ids()...) // Any that is missing may be the one that is offline.
	}
	several := ds.AreSeveral()
	list := func(ids ...string) roster {
		if !several {
			return ""
		}
		first := identities[0].DirectoryID.String()
		others := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(ids))), func(id string) bool { return id == first })
		return roster(strings.Join(append([]string{first}, others...), ","))
	}
	// The metadata's directory is claimed first, and learns of the others last, once they exist.
	if first := identities[0]; ds.metadata.identity == nil {
		first.roster = list(ds.roster.ids()...)
		if err := ds.metadata.claimAnew(first); err != nil {
			return err
		}
	}
	for i, d := range slices.Backward(online) {
		identities[i].roster = list(ids...)
		if err := d.Excuse(d.claimAnew(identities[i])); err != nil {
			return err
		}
		if d.identity == nil {
			ids = slices.Delete(ids, i, i+1) // Or the next start would wait for a disk that never held anything.
		}
	}
	ds.roster = list(ids...)
	return nil
}

// claimAnew writes an identity unless the directory has it.
func (d *Dir) claimAnew(id Identity) error {
	if d.identity != nil && *d.identity == id {
		return nil
	}
	return d.claim(id)
}
