package quorum

import (
	"log/slog"

	"go.etcd.io/raft/v3"
)

// newRaftLogger sends raft's narration to the debug level. Raft's faults reach
// the operator as errors from the voter, or as panics.
func newRaftLogger(logger *slog.Logger) raft.Logger {
	return &raft.DefaultLogger{Logger: slog.NewLogLogger(logger.With("part", "raft").Handler(), slog.LevelDebug)}
}
