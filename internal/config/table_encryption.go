package config

import (
	"fmt"
	"os"
	"path/filepath"
)

const keysFileKey = "klamm.encryption.keys.file"

func encryptionAreas() []area {
	return []area{
		{title: "Encryption at rest", status: StatusHonoured, keys: []key{
			stringKey(keysFileKey, "", "The file of master keys that encrypts a new data directory, and opens an encrypted one. It is read again every 10 seconds. Empty means no encryption."),
		}},
	}
}

// checkKeysFile looks only at where the file is and who may read it. The node reads it.
func (l *loader) checkKeysFile(dataDir string) {
	path := l.text(keysFileKey)
	if path == "" {
		return
	}
	if IsInside(path, dataDir) {
		l.reject(keysFileKey, "the key file is inside the data directory, %s, so whoever has the data has its keys; move it to another volume", dataDir)
	}
	if info, err := os.Stat(path); err == nil && info.Mode().Perm()&0o004 != 0 {
		l.notices = append(l.notices, fmt.Sprintf("every user of this machine may read the key file %s; 'chmod o-r' it", path))
	}
}

// IsInside reports whether a path lies in a directory, by its name or where its links lead.
func IsInside(path, dir string) bool {
	for _, resolve := range []func(string) (string, error){filepath.Abs, filepath.EvalSymlinks} {
		var pathErr, dirErr error
		path, pathErr = resolve(path)
		if dir, dirErr = resolve(dir); pathErr != nil || dirErr != nil {
			return false
		}
		if rel, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(rel) {
			return true
		}
	}
	return false
}
