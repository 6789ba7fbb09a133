package cli

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/record"
)

func TestLogDumpChecksOrder(t *testing.T) {
	at := func(offset int64, epoch int32) []byte {
		b := dumpTestBatch(t, offset, record.BuildOptions{}, record.Record{})
		b.SetLeaderEpoch(epoch)
		return b
	}
	type segments map[int][]byte
	for _, c := range []struct {
		segments segments
		want     string
		// inKafka is the kind of line that a directory without Klamm's files gets.
		inKafka string
	}{
		{segments{5: at(5, 1), 6: at(6, 2), 7: nil}, "", ""},
		{segments{0: at(0, 1), 3: at(3, 1)}, "no segment holds offsets 1-2", "REMARK"},
		{segments{0: at(0, 1), 3: nil}, "no segment holds offsets 1-2", "REMARK"},
		{segments{0: at(0, 1), 1: nil, 3: at(3, 1)}, "empty, but is not the last", "REMARK"},
		{segments{0: at(2, 1)}, "offsets 0-1 are missing", "REMARK"},
		{segments{0: slices.Concat(at(0, 1), at(3, 1))}, "offsets 1-2 are missing", ""},
		{segments{5: at(4, 1)}, "below the 5 in the file's name", "DAMAGE"},
		{segments{0: slices.Concat(at(0, 1), at(1, 1)), 1: at(1, 1)}, "the one before ends at 1", "DAMAGE"},
		{segments{0: at(0, 2), 1: at(1, 1), 2: at(2, 1)}, "falls from 2 to 1", "DAMAGE"},
		{segments{0: slices.Concat(at(0, 1), at(1, 1)[:30]), 2: at(2, 1)}, "torn tail", "DAMAGE"},
	} {
		dir := t.TempDir()
		for base, content := range c.segments {
			writeDumpFile(t, filepath.Join(dir, fmt.Sprintf("%020d.log", base)), content)
		}
		check := func(kind string) {
			t.Helper()
			// Named twice, to show that one directory is not compared with another.
			stdout, _, code := runLogDump(t.Context(), dir, dir)
			findings, want := strings.Count(stdout, "\nDAMAGE ")+strings.Count(stdout, "\nREMARK "), 0
			if kind != "" {
				want = 2
			}
			if findings != want || (code == exitFailure) != (kind == "DAMAGE") ||
				(kind != "" && (!strings.Contains(stdout, kind) || !strings.Contains(stdout, c.want))) {
				t.Errorf("want %s %q, got exit code %d and\n%s", kind, c.want, code, stdout)
			}
			if stdout, _, _ := runLogDump(t.Context(), "--json", dir); strings.Contains(stdout, `"type":"remark"`) != (kind == "REMARK") {
				t.Errorf("want %s %q, got\n%s", kind, c.want, stdout)
			}
		}
		check(c.inKafka)
		writeDumpFile(t, filepath.Join(dir, "klamm.checkpoint"), nil)
		if c.want == "" {
			check("")
		} else {
			check("DAMAGE")
		}
	}
}
