package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// maxLogDirs bounds log.dirs.
	maxLogDirs = 256
	// CordonedKey names the log directories that take no new replicas.
	CordonedKey = "cordoned.log.dirs"
	// allDirs in CordonedKey stands for every log directory.
	allDirs = "*"
)

// IsCordoned reports whether one of LogDirs takes no new replicas.
func (b *Broker) IsCordoned(dir string) bool {
	return slices.Contains(b.Cordoned, allDirs) || slices.Contains(b.Cordoned, dir)
}

func splitDirs(value string) (dirs []string) {
	for dir := range strings.SplitSeq(value, ",") {
		dirs = append(dirs, strings.TrimSpace(dir))
	}
	return dirs
}

func checkDataDirs(value string) error {
	dirs := splitDirs(value)
	for _, dir := range dirs {
		switch {
		case dir == "":
			return errors.New("must name a directory")
		case strings.HasPrefix(dir, "~"):
			return errors.New("~ is not expanded; write the path in full")
		}
	}
	if len(dirs) > maxLogDirs {
		return errors.New("names more than 256 directories")
	}
	return nil
}

// resolveDirs returns absolute paths. That of the metadata is empty unless it is set.
func (l *loader) resolveDirs() (logDirs []string, metadataDir string) {
	resolve := func(key, dir string, mayRepeat bool) string {
		abs, err := filepath.Abs(dir)
		if err != nil {
			l.reject(key, "%v", err)
		}
		for _, other := range logDirs {
			if abs == other && !mayRepeat {
				l.reject(key, "names %s twice", abs)
			} else if abs != other && (IsInside(abs, other) || IsInside(other, abs)) {
				l.reject(key, "%s and %s overlap; no directory may be inside another", other, abs)
			}
		}
		l.checkKeysFile(abs)
		return abs
	}
	name := l.firstSet("log.dirs", "log.dir")
	for _, dir := range splitDirs(l.text(name)) {
		logDirs = append(logDirs, resolve(name, dir, false))
	}
	if dir := l.text("metadata.log.dir"); dir != "" {
		metadataDir = resolve("metadata.log.dir", dir, true)
	}
	if err := CheckCordoned(strings.Join(cordonedDirs(l.text(CordonedKey)), ","), logDirs); err != nil {
		l.reject(CordonedKey, "%v", err)
	}
	return logDirs, metadataDir
}

// cordonedDirs makes the paths absolute, as those of log.dirs are.
func cordonedDirs(value string) (dirs []string) {
	for _, dir := range splitList(value) {
		if abs, err := filepath.Abs(dir); dir == allDirs {
			dirs = append(dirs, dir)
		} else if dir != "" && err == nil {
			dirs = append(dirs, abs)
		}
	}
	return dirs
}

// CheckCordoned vets a value of CordonedKey against the absolute paths of a broker's log directories.
func CheckCordoned(value string, logDirs []string) error {
	dirs := splitList(value)
	for _, dir := range dirs {
		switch {
		case dir == allDirs && len(dirs) > 1:
			return errors.New("* stands for every directory, so it must stand alone")
		case dir != allDirs && !slices.Contains(logDirs, filepath.Clean(dir)):
			return fmt.Errorf("%s is not one of the log directories, which are %s", clip(dir), strings.Join(logDirs, ", "))
		}
	}
	return nil
}
