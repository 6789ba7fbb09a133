package sim

// reign is one leader epoch of a partition.
type reign struct {
	partition Partition
	epoch     int32
}

// viewpoint is one source of a node's belief about a partition. A node's replica
// follows its metadata with a delay, so the two are not compared for age.
type viewpoint struct {
	source    string
	node      int32
	partition Partition
}

func checkLeaders(v *verdict, events []Event) {
	leaders, latest := map[reign]int32{}, map[viewpoint]int32{}
	see := func(from viewpoint, epoch, leader int32) {
		r := reign{from.partition, epoch}
		if other, ok := leaders[r]; ok && other != leader {
			v.broke(OneLeader, "epoch %d of %s had leader %d, and node %d's %s has %d", epoch, r.partition, other, from.node, from.source, leader)
		}
		if epoch < latest[from] {
			v.broke(EpochsRise, "node %d's %s took %s from epoch %d to %d", from.node, from.source, r.partition, latest[from], epoch)
		}
		leaders[r], latest[from] = leader, epoch
	}
	controllers := map[uint64]int32{}
	for _, e := range events {
		switch e := e.(type) {
		case Presided:
			if other, ok := controllers[e.Term]; ok && other != e.Node {
				v.broke(OneLeader, "nodes %d and %d led the quorum in term %d", other, e.Node, e.Term)
			}
			controllers[e.Term] = e.Node
		case Assigned:
			see(viewpoint{"metadata", e.Node, e.Partition}, e.Epoch, e.Leader)
		case Claimed:
			see(viewpoint{"replica", e.Node, e.Partition}, e.Epoch, e.Node)
		}
	}
}
