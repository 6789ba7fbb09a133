package kafkalog

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"
)

// maxTextBytes bounds a checkpoint or properties file.
const maxTextBytes = 256 << 20

// lines returns none for a file that is missing.
func (d Dir) lines(name string) ([]string, error) {
	file, err := d.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", d.Path, err)
	}
	defer func() { _ = file.Close() }() // It was only read.
	data, err := io.ReadAll(io.LimitReader(file, maxTextBytes+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.Path, err)
	} else if len(data) > maxTextBytes {
		return nil, fmt.Errorf("%s is over the limit of %d bytes", d.Name(name), maxTextBytes)
	}
	return strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' || r == '\r' }), nil
}

// Properties reads a file of keys and values. One that is missing has none.
func (d Dir) Properties(name string) (map[string]string, error) {
	lines, err := d.lines(name)
	values := map[string]string{}
	for _, line := range lines {
		if at := strings.IndexAny(line, "=:"); at > 0 && line[0] != '#' {
			values[strings.TrimSpace(line[:at])] = strings.TrimSpace(strings.ReplaceAll(line[at+1:], `\`, ""))
		}
	}
	return values, err
}

// checkpoint hands over each entry of a file that has a version, a count and then that many lines, each ending in an offset.
func (d Dir) checkpoint(name string, keyFields int, each func(key []string, offset int64) error) error {
	lines, err := d.lines(name)
	if err != nil || len(lines) == 0 {
		return err
	}
	if len(lines) < 2 || lines[0] != "0" || lines[1] != strconv.Itoa(len(lines)-2) {
		return fmt.Errorf("%s is damaged, or of a version other than 0", d.Name(name))
	}
	for i, line := range lines[2:] {
		if fields := strings.Fields(line); len(fields) == keyFields+1 {
			if offset, err := strconv.ParseInt(fields[keyFields], 10, 64); err == nil && each(fields[:keyFields], offset) == nil {
				continue
			}
		}
		return fmt.Errorf("%s is damaged at line %d", d.Name(name), i+3)
	}
	return nil
}

// Offsets reads a checkpoint of partitions, by the names of their directories.
func (d Dir) Offsets(name string) (map[string]int64, error) {
	offsets := map[string]int64{}
	return offsets, d.checkpoint(name, 2, func(key []string, offset int64) error {
		offsets[key[0]+"-"+key[1]] = offset
		return nil
	})
}

// EpochStart is the first offset of a leader epoch.
type EpochStart struct {
	Epoch  int32
	Offset int64
}

// Epochs reads the leader epochs of a partition.
func (d Dir) Epochs(partition string) (epochs []EpochStart, err error) {
	err = d.checkpoint(partition+"/leader-epoch-checkpoint", 1, func(key []string, offset int64) error {
		epoch, err := strconv.ParseInt(key[0], 10, 32)
		epochs = append(epochs, EpochStart{int32(epoch), offset})
		return err
	})
	return epochs, err
}
