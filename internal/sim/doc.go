// Package sim runs whole nodes and real clients under seeded faults, on a
// simulated disk and network and in virtual time.
//
// # Contract
//
// Scenarios, which are this package's tests, only act and write down what their
// clients were told and their nodes showed, in a History. Check judges a History
// and knows nothing of the scenario. A checker is never relaxed so that a scenario passes.
//
// A seed fixes the settings, the faults and the disk's dice, but not the order
// in which goroutines run, so a failure may need many runs of its seed to show
// again. It therefore keeps its whole history. See docs/testing.md.
//
//	go test ./internal/sim -run Faults -v -seeds 1000
//	go test ./internal/sim -run Faults -first-seed 41 -seeds 1 -count 50
//	go test ./internal/sim -run Cluster -v -seeds 2000
//	go test ./internal/sim -run Transactions -tags synctests -v -seeds 2000
//	go test ./internal/sim -run QueuesKeep -tags synctests -v -seeds 2000
package sim
