package cli

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/record"
)

const dumpTestTime = 1_700_000_000_000

func dumpTestBatch(t *testing.T, offset int64, opts record.BuildOptions, records ...record.Record) record.Batch {
	t.Helper()
	b, err := record.Build(records, opts)
	if err != nil {
		t.Fatal(err)
	}
	b.SetBaseOffset(offset)
	b.SetLeaderEpoch(4)
	return b
}

// resealDumpBatch repairs the CRC after a test has edited the header.
func resealDumpBatch(b record.Batch) {
	binary.BigEndian.PutUint32(b[17:], record.UpdateChecksum(b.HeaderChecksum(), b[record.HeaderSize:]))
}

func writeDumpFile(t *testing.T, path string, content []byte) string {
	t.Helper()
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func runLogDump(ctx context.Context, args ...string) (stdout, stderr string, code int) {
	var out, errs bytes.Buffer
	code = run(ctx, append([]string{"log", "dump"}, args...), strings.NewReader(""), &out, &errs)
	return out.String(), errs.String(), code
}

// dumpOutline reduces a dump to one word for each batch and damaged place.
func dumpOutline(t *testing.T, segment []byte, flags ...string) string {
	t.Helper()
	path := writeDumpFile(t, filepath.Join(t.TempDir(), "0.log"), segment)
	stdout, stderr, code := runLogDump(t.Context(), append(flags, "--json", path)...)
	var words []string
	for text := range strings.Lines(stdout) {
		var line dumpBatchLine
		if err := json.Unmarshal([]byte(text), &line); err != nil {
			t.Fatal(err)
		}
		switch {
		case line.Type == "damage":
			words = append(words, fmt.Sprint("damage@", line.Position))
		case line.Type == "batch" && line.CRCOK:
			words = append(words, fmt.Sprint(line.BaseOffset))
		case line.Type == "batch":
			words = append(words, fmt.Sprint("bad:", line.BaseOffset))
		}
	}
	outline := strings.Join(words, " ")
	if damaged := strings.Contains(outline, "damage"); damaged != (code == exitFailure) || damaged != strings.Contains(stderr, path+" at byte") {
		t.Errorf("%s: exit code %d with %q", outline, code, stderr)
	}
	return outline
}

func TestLogDumpFormats(t *testing.T) {
	t.Chdir(t.TempDir())
	data := dumpTestBatch(t, 0, record.BuildOptions{},
		record.Record{Timestamp: dumpTestTime, Key: []byte{}, Value: []byte("é\n\x1b[2J"), Headers: []record.Header{{Key: "h"}}},
		record.Record{Timestamp: record.NoTimestamp, Value: []byte{0xff}})
	marker := dumpTestBatch(t, 2, record.BuildOptions{Producer: &record.Producer{ID: 7, Epoch: 1, BaseSequence: -1, Transactional: true}},
		record.Record{Timestamp: dumpTestTime, Key: []byte{0, 0, 0, 1}, Value: []byte{0, 0, 0, 0, 0, 9}})
	marker[22] |= 0x20 // The control bit.
	resealDumpBatch(marker)
	writeDumpFile(t, "00.log", slices.Concat(data, marker))
	writeDumpFile(t, "00.index", []byte("not a segment"))
	writeDumpFile(t, "03.log", marker[:70])
	writeDumpFile(t, "04.log", nil)

	const heading = "POSITION    OFFSETS          COUNT  SIZE     CODEC   EPOCH  PRODUCER/EPOCH/SEQ  BASE-TIME                 MAX-TIME                  CRC  FLAGS\n"
	const problem = "torn tail of 70 bytes: the batch declares 78 bytes but only 70 are left"
	for _, c := range []struct {
		flags []string
		want  string
	}{
		{[]string{"--records"}, "00.log (169 bytes)\n" + heading +
			`0           0-1              2      91       none    4      -                   2023-11-14T22:13:20.000Z  2023-11-14T22:13:20.000Z  ok   -
  offset=0 time=2023-11-14T22:13:20.000Z key="" value="é\n\x1b[2J" header="h":null
  offset=1 time=- key=null value="\xff"
91          2-2              1      78       none    4      7/1/-1              2023-11-14T22:13:20.000Z  2023-11-14T22:13:20.000Z  ok   transactional,control
  offset=2 time=2023-11-14T22:13:20.000Z control=COMMIT coordinator-epoch=9

03.log (70 bytes)
` + heading + "DAMAGE 03.log at byte 0: " + problem + "\n\n04.log (0 bytes)\n"},
		{[]string{"--records", "--json"}, fmt.Sprintf(
			`{"type":"batch","file":"00.log","position":0,"base_offset":0,"last_offset":1,"count":2,"size":91,"codec":"none","leader_epoch":4,"producer_id":-1,"producer_epoch":-1,"base_sequence":-1,"base_timestamp":1700000000000,"max_timestamp":1700000000000,"log_append_time":false,"transactional":false,"control":false,"crc":%d,"crc_ok":true}
{"type":"record","file":"00.log","position":0,"offset":0,"timestamp":1700000000000,"key":"","value":"é\n\u001b[2J","headers":[{"key":"h","value":null}]}
{"type":"record","file":"00.log","position":0,"offset":1,"timestamp":-1,"key":null,"value":{"base64":"/w=="},"headers":[]}
{"type":"batch","file":"00.log","position":91,"base_offset":2,"last_offset":2,"count":1,"size":78,"codec":"none","leader_epoch":4,"producer_id":7,"producer_epoch":1,"base_sequence":-1,"base_timestamp":1700000000000,"max_timestamp":1700000000000,"log_append_time":false,"transactional":true,"control":true,"crc":%d,"crc_ok":true}
{"type":"record","file":"00.log","position":91,"offset":2,"timestamp":1700000000000,"key":"\u0000\u0000\u0000\u0001","value":"\u0000\u0000\u0000\u0000\u0000\t","headers":[],"control":{"type":"COMMIT","coordinator_epoch":9}}
{"type":"damage","file":"03.log","position":0,"problem":%q}
`, data.CRC(), marker.CRC(), problem)},
	} {
		stdout, stderr, code := runLogDump(t.Context(), append(c.flags, ".")...)
		if stdout != c.want || stderr != "klamm: 03.log at byte 0: "+problem+"\n" || code != exitFailure {
			t.Errorf("%v: exit code %d, %q and\n%s\nwant\n%s", c.flags, code, stderr, stdout, c.want)
		}
	}
	if stdout, _, code := runLogDump(t.Context(), "00.log"); code != exitOK || strings.Count(stdout, "\n") != 4 {
		t.Errorf("without --records: exit code %d and\n%s", code, stdout)
	}
}

func TestLogDumpGoesOnPastDamage(t *testing.T) {
	// Four batches of 100 bytes, at offsets 0 to 3.
	var sound []byte
	for offset := range int64(4) {
		sound = append(sound, dumpTestBatch(t, offset, record.BuildOptions{}, record.Record{Value: bytes.Repeat([]byte("v"), 32)})...)
	}
	flip := func(mask byte, positions ...int) []byte {
		segment := slices.Clone(sound)
		for _, at := range positions {
			segment[at] ^= mask
		}
		return segment
	}
	noise := make([]byte, 3*segmentWindowBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	quoting := dumpTestBatch(t, 1, record.BuildOptions{}, record.Record{Value: sound[:100]})
	quoting[record.MagicOffset] = 0

	for _, c := range []struct {
		name    string
		segment []byte
		want    string
	}{
		{"sound", sound, "0 1 2 3"},
		{"value", flip(1, 190), "0 bad:1 damage@100 2 3"},
		{"two in a row, to the end", flip(1, 290, 390), "0 1 bad:2 damage@200 bad:3 damage@300"},
		{"magic", flip(1, 116), "0 damage@100 2 3"},
		{"length too short", flip(0x08, 111), "0 bad:1 damage@100 2 3"},
		{"length too long", flip(0x80, 111), "0 bad:1 damage@100 2 3"},
		{"length past the end", flip(0x40, 108), "0 damage@100 2 3"},
		{"base offset", flip(2, 207), "0 1 0 damage@200 3"},
		{"zeros at the end", slices.Concat(sound, make([]byte, 1000)), "0 1 2 3 damage@400"},
		{"noise", slices.Concat(sound[:100], noise, sound[100:]), "0 damage@100 1 2 3"},
		{"header across windows", slices.Concat(noise[:segmentWindowBytes-30], sound), "damage@0 0 1 2 3"},
		{"a batch inside a value", slices.Concat(sound[:100], quoting, sound[200:]), "0 damage@100 2 3"},
	} {
		if got := dumpOutline(t, c.segment, "--records"); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
	for end := 101; end < 200; end++ {
		if got := dumpOutline(t, sound[:end]); got != "0 damage@100" {
			t.Errorf("cut at %d: got %q", end, got)
		}
	}

	miscounted := flip(3, 160)
	resealDumpBatch(miscounted[100:200])
	if got, want := dumpOutline(t, miscounted, "--records"), "0 1 damage@100 2 3"; got != want {
		t.Errorf("bad records under a good CRC: got %q, want %q", got, want)
	}
}

func TestLogDumpPrintsLargeRecordsInEveryCodec(t *testing.T) {
	value := strings.Repeat("€", segmentWindowBytes)
	var segment []byte
	for codec := record.None; codec <= record.Zstd; codec++ {
		segment = append(segment, dumpTestBatch(t, int64(codec), record.BuildOptions{Codec: codec}, record.Record{Value: []byte(value)})...)
	}
	stdout, stderr, _ := runLogDump(t.Context(), "--records", writeDumpFile(t, filepath.Join(t.TempDir(), "0.log"), segment))
	if n := strings.Count(stdout, `value="`+value+"\"\n"); n != 5 || stderr != "" {
		t.Errorf("printed %d of 5 values, with %q", n, stderr)
	}
}

func TestLogDumpRefusals(t *testing.T) {
	dir := t.TempDir()
	index := writeDumpFile(t, filepath.Join(dir, "0.index"), nil)
	for path, want := range map[string]string{
		dir:                         "has no .log files",
		index:                       "is not a segment",
		filepath.Join(dir, "0.log"): "no such file",

		writeDumpFile(t, filepath.Join(dir, "0.idx"), nil):            "is not a segment",
		writeDumpFile(t, filepath.Join(dir, "klamm.checkpoint"), nil): "is not a segment",
	} {
		if _, stderr, code := runLogDump(t.Context(), path); code != exitFailure || !strings.Contains(stderr, want) {
			t.Errorf("%s: exit code %d with %q, want %q", path, code, stderr, want)
		}
	}
	if _, _, code := runLogDump(t.Context()); code != exitUsage {
		t.Errorf("without a path: exit code %d", code)
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	segment := writeDumpFile(t, filepath.Join(dir, "0.log"), dumpTestBatch(t, 0, record.BuildOptions{}, record.Record{}))
	if stdout, _, code := runLogDump(ctx, "--json", segment); code != exitFailure || stdout != "" {
		t.Errorf("interrupted: exit code %d with %q", code, stdout)
	}
}
