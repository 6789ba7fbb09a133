package streams

import "github.com/klamm-io/klamm/streams/internal/graph"

// String lists the steps by sub-topology, each with its number, the steps that feed it, and its topic
// or stores. A sub-topology runs as one task for each partition of its input. In a cluster, the name
// of an internal topic starts with the application's id. The text is for people, and may change.
//
// A topology that cannot be cut into sub-topologies prints its faults.
func (t *Topology) String() string {
	plan, err := t.shape().Plan()
	if err != nil {
		return "faulty topology:\n" + err.Error() + "\n"
	}
	return plan.String()
}

// Mermaid returns what String does as a Mermaid flowchart.
func (t *Topology) Mermaid() string {
	plan, err := t.shape().Plan()
	if err != nil {
		return graph.MermaidFault(err)
	}
	return plan.Mermaid()
}
