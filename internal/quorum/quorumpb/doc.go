// Package quorumpb holds the generated encoding of the quorum's members and of its protocol.
package quorumpb

//go:generate protoc --go_out=. --go_opt=paths=source_relative quorum.proto
