// Package storagepb holds the generated encoding of a log's checkpoint and its record of compaction.
package storagepb

//go:generate protoc --go_out=. --go_opt=paths=source_relative checkpoint.proto
