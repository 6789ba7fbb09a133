// Package netns tests real klamm processes on a real network stack, with each
// node in a network namespace and nftables between them.
//
// The test needs Linux, root, iproute2, nsenter and nftables, so it runs only
// when asked. It changes nothing in the host's own namespace.
//
//	go test ./internal/sim/netns -v -netns
package netns
