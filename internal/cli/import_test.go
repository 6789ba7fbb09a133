package cli

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
)

// unpackKafka returns the directories of the importer's stored Kafka node.
func unpackKafka(t *testing.T) []string {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	file, err := os.Open("../importer/testdata/killed.tar.gz")
	check(err)
	defer func() { _ = file.Close() }()
	unzipped, err := gzip.NewReader(file)
	check(err)
	files, root := fstest.MapFS{}, t.TempDir()
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if check(err); header.Typeflag == tar.TypeReg {
			data, err := io.ReadAll(archive)
			check(err)
			files[header.Name] = &fstest.MapFile{Data: data}
		}
	}
	check(os.CopyFS(root, files))
	return []string{filepath.Join(root, "a"), filepath.Join(root, "b"), filepath.Join(root, "meta")}
}

func TestImportPrintsOnlyJSONWhenAsked(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "new")
	args := append([]string{"import", "--data-dir", dir, "--json"}, unpackKafka(t)...)
	planned := decodeOutput[importResult](execute(t, nil, append(args, "--dry-run")...))
	if !planned.DryRun || planned.NodeID != 7 || planned.ACLs != 1 || planned.Users != 1 || planned.Bytes == 0 || pathExists(dir) {
		t.Errorf("a dry run gave %+v, and made the directory: %t", planned, pathExists(dir))
	}
	done := decodeOutput[importResult](execute(t, nil, args...).notes("klamm serve --data-dir " + dir))
	if planned.DryRun = false; done != planned {
		t.Errorf("imported %+v, but planned %+v", done, planned)
	}
}
