// Package mirror copies topics and groups' offsets from another cluster, with the
// settings and record formats of MirrorMaker 2's three connectors.
//
// # Contract
//
//   - A committed record keeps its bytes, headers, timestamp and partition.
//   - A task fails if its source no longer has the place where it stopped.
//   - A translated offset is never past a record that the group has not read.
//   - A group on the target only moves forward, and only while it has no members.
package mirror

import (
	"context"
	"errors"
	"time"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/connectors/vet"
	"github.com/klamm-io/klamm/internal/version"
)

const javaPackage = "org.apache.kafka.connect.mirror."

// pollWait is how long a poll waits for records.
const pollWait = 500 * time.Millisecond

// Plugins returns the connectors for records, checkpoints and heartbeats.
func Plugins() []connect.Plugin {
	return []connect.Plugin{sourceConnector(), checkpointConnector(), heartbeatConnector()}
}

func info(class string, settings ...[]connect.Setting) connect.Info {
	i := connect.Info{Class: javaPackage + class, Version: version.String(), Settings: commonSettings()}
	for _, more := range settings {
		i.Settings = append(i.Settings, more...)
	}
	return i
}

func sourceConnector() connect.SourceConnector {
	return connect.SourceConnector{
		Connector: connect.Connector{
			Info:     info("MirrorSourceConnector", readerSettings(), sourceSettings()),
			Validate: validate,
			Split:    splitPartitions,
			Refresh:  func(cfg connect.Config) time.Duration { return interval(cfg, "refresh.topics") },
		},
		Open:        openSource,
		ExactlyOnce: func(connect.Config) bool { return true },
		CheckOffset: checkPosition,
		Verbatim:    true,
	}
}

func checkpointConnector() connect.SourceConnector {
	return connect.SourceConnector{
		Connector: connect.Connector{
			Info: info("MirrorCheckpointConnector", readerSettings(), checkpointSettings()),
			Validate: func(ctx context.Context, env connect.Env, cfg connect.Config) error {
				if interval(cfg, "emit.checkpoints") == 0 && interval(cfg, "sync.group.offsets") == 0 {
					return vet.Fault("emit.checkpoints.enabled", "with this and sync.group.offsets.enabled both off, the connector has nothing to do")
				}
				return validate(ctx, env, cfg)
			},
			Split: splitGroups,
		},
		Open:     openCheckpoints,
		Verbatim: true,
	}
}

func heartbeatConnector() connect.SourceConnector {
	return connect.SourceConnector{
		Connector: connect.Connector{Info: info("MirrorHeartbeatConnector", heartbeatSettings()), Validate: validate},
		Open:      openHeartbeats,
		Verbatim:  true,
	}
}

// schedule says when a periodic job is due. One with no period never is.
type schedule struct {
	period time.Duration
	next   time.Time
}

func (s *schedule) due() bool { return s.period > 0 && !time.Now().Before(s.next) }
func (s *schedule) done()     { s.next = time.Now().Add(s.period) }

// isWaitOver reports whether a fetch's error says only that its time ran out.
func isWaitOver(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
}

var bytesSchema = &connect.Schema{Type: connect.TypeBytes, Optional: true}

// verbatim keeps a null apart from no bytes.
func verbatim(b []byte) connect.Data {
	if b == nil {
		return connect.Data{Schema: bytesSchema}
	}
	return connect.Data{Schema: bytesSchema, Value: connect.Bytes(b)}
}
