package simdisk

import (
	"io/fs"
	"strconv"
)

// OpKind is a kind of operation on a mount or a file.
type OpKind int

// The kinds of operation. RemoveAll has none: it is a series of OpReadDir and
// OpRemove, so that a fault can stop it half way.
const (
	OpOpen OpKind = iota
	OpCreate
	OpRead
	OpWrite
	OpSync
	OpSyncDir
	OpTruncate
	OpReserve
	OpRename
	OpRemove
	OpMkdir
	OpReadDir
	OpStat
	OpLock
	OpUsage
	OpClose
	OpSyncVolume
	// OpConfirm is the sync of a file by the Syncer of an OpSyncVolume.
	OpConfirm
)

var opNames = [...]string{
	OpOpen: "open", OpCreate: "create", OpRead: "read", OpWrite: "write",
	OpSync: "sync", OpSyncDir: "syncdir", OpTruncate: "truncate", OpReserve: "reserve",
	OpRename: "rename", OpRemove: "remove", OpMkdir: "mkdir", OpReadDir: "readdir",
	OpStat: "stat", OpLock: "lock", OpUsage: "usage", OpClose: "close",
	OpSyncVolume: "syncfs", OpConfirm: "confirm",
}

func (k OpKind) String() string {
	if k < 0 || int(k) >= len(opNames) {
		return "OpKind(" + strconv.Itoa(int(k)) + ")"
	}
	return opNames[k]
}

// Mutates reports whether the operation can change what a power cut leaves.
// Syncs can, and so can OpLock, which may create its file.
func (k OpKind) Mutates() bool {
	switch k {
	case OpCreate, OpWrite, OpSync, OpSyncDir, OpSyncVolume, OpTruncate, OpReserve, OpRename, OpRemove, OpMkdir, OpLock:
		return true
	default:
		return false
	}
}

// Op is an operation that is about to run.
type Op struct {
	Kind    OpKind
	Path    string // For an open file, the name it was opened by.
	Offset  int64  // Where a read or write starts, or the size to truncate to or reserve.
	Len     int    // The length of a read or write.
	NewPath string // The target of a rename.
}

// wrap attributes a failure to op, and passes nil through.
func (op Op) wrap(err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op.Kind.String(), Path: op.Path, Err: err}
}
