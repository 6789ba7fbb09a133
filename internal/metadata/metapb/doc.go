// Package metapb holds the generated encoding of metadata records.
package metapb

//go:generate protoc --go_out=. --go_opt=paths=source_relative records.proto
