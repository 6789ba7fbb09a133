// Package tierpb holds the generated encoding of a tiered segment's manifest.
package tierpb

//go:generate protoc --go_out=. --go_opt=paths=source_relative manifest.proto
