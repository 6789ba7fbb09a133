// Package soak runs three klamm processes for a long time under a light load of
// every kind, kills and restarts two of them, and looks for lost data and leaks:
//
//	KLAMM_SOAK=30m go test -tags integration ./integration/soak -v -timeout 0
//
// Without KLAMM_SOAK, only the checkers' own tests run. It builds the binary, unless
// KLAMM_BINARY names one. docs/testing.md has the load and the rules.
//
// The load_* files only write down what they did and saw, in a history. The check_*
// files judge it, and have no client or clock.
package soak
