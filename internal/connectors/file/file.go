// Package file has a source that follows a text file, and a sink that appends to one.
//
// Both open only regular files under the directories in the worker's klamm.file.roots. The source
// gives each line once, across rotations. The sink only ever appends, and keeps a journal beside
// its file so that a killed task's successor neither repeats a line nor leaves one torn.
package file

import (
	"context"
	"errors"

	"github.com/klamm-io/klamm/connect"
	"github.com/klamm-io/klamm/internal/connectors/vet"
	"github.com/klamm-io/klamm/internal/version"
)

const (
	keyFile    = "file"
	keyTopic   = "topic"
	keyBatch   = "batch.size"
	keyMaxLine = "klamm.max.line.bytes"
	keyFormat  = "klamm.line.format"
)

// Plugins returns the source and the sink.
func Plugins() []connect.Plugin {
	file := connect.Setting{Name: keyFile, Required: true, Doc: "The file, which must be under a directory in the worker's " + keyRoots + "."}
	source := connector("org.apache.kafka.connect.file.FileStreamSourceConnector", file,
		connect.Setting{Name: keyTopic, Required: true, Check: vet.Topic, Doc: "The topic that gets the lines."},
		connect.Setting{Name: keyBatch, Kind: connect.KindInt, Default: "2000", Check: vet.Between(1, 1<<31-1), Doc: "The most lines in one poll."},
		connect.Setting{Name: keyMaxLine, Kind: connect.KindInt, Default: "1000000", Check: vet.Between(1, 64<<20), Doc: "A longer line fails the task."},
		connect.Setting{Name: keyFormat, Default: "string", Choices: []string{"string", "bytes"}, Doc: "The type of a value. A string must be UTF-8."})
	sink := connector("org.apache.kafka.connect.file.FileStreamSinkConnector", file)
	return []connect.Plugin{
		connect.SourceConnector{Connector: source, Open: openSource, CheckOffset: checkOffset, ExactlyOnce: func(connect.Config) bool { return true }},
		connect.SinkConnector{Connector: sink, Open: openSink},
	}
}

func connector(class string, settings ...connect.Setting) connect.Connector {
	return connect.Connector{
		Info: connect.Info{Class: class, Version: version.String(), Settings: settings},
		Validate: func(_ context.Context, env connect.Env, cfg connect.Config) error {
			p, err := locate(env.Worker, cfg[keyFile])
			if err == nil {
				_, err = p.stat(p.name)
				err = errors.Join(unlessMissing(err), p.root.Close())
			}
			if err != nil {
				return &connect.SettingError{Name: keyFile, Err: err}
			}
			return nil
		},
		// There is one file, so a second task could only get in the first one's way.
		Split: func(context.Context, connect.Env, connect.Config, int) ([]connect.Config, error) {
			return []connect.Config{{}}, nil
		},
	}
}
