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
func (ds *Dirs) Claim(node Identity, random io.Reader) (err error) {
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
	if len(online) < len(ds.all) {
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

// claimAnew writes an identity unless the directory has it, and spends the operator's marker.
func (d *Dir) claimAnew(id Identity) error {
	if d.identity == nil || *d.identity != id {
		if err := d.Claim(id); err != nil {
			return err
		}
	}
	if !d.isMarkedNew() {
		return nil
	}
	return d.fs.Remove(filepath.Join(d.path, NewDirMarker))
}
