package cli

import (
	"net"
	"slices"
	"strconv"

	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/quorum"
	"github.com/klamm-io/klamm/internal/storage/tier"
)

// treeNode is a directory if it has children, and otherwise a file. Both are
// made when asked for, so a cluster of a million partitions opens at once.
type treeNode struct {
	name     string
	children func() []treeNode
	content  func() fields
}

func (n treeNode) isDir() bool { return n.children != nil }

func treeDir(name string, children ...treeNode) treeNode {
	return treeNode{name: name, children: func() []treeNode { return children }}
}

func treeFile(name string, content fields) treeNode {
	return treeNode{name: name, content: func() fields { return content }}
}

func recordFile(name string, record func() *metadata.Record) treeNode {
	return treeNode{name: name, content: func() fields {
		_, all := recordFields(record())
		return all
	}}
}

func metadataTree(image *metadata.Image, log quorum.Log) treeNode {
	var brokers, controllers, configs []treeNode
	nodes := []int32{metadata.AllNodes}
	for _, b := range image.Brokers() {
		nodes = append(nodes, b.ID)
		brokers = append(brokers, recordFile(optionalCell(&b.ID), func() *metadata.Record { return metadata.BrokerRecord(*b) }))
	}
	for _, m := range log.Members {
		nodes = append(nodes, m.NodeID)
		controllers = append(controllers, treeFile(optionalCell(&m.NodeID), memberFields(m)))
	}
	slices.Sort(nodes)
	for _, id := range slices.Compact(nodes) {
		file := treeFile(optionalCell(&id), configFields(metadata.NodeConfigsRecord(id, image.NodeConfigs(id)).GetConfigs()))
		if id == metadata.AllNodes {
			file.name = "default"
		}
		configs = append(configs, file)
	}
	topics := func(entry func(*metadata.Topic) treeNode) func() []treeNode {
		return func() (all []treeNode) {
			for t := range image.Topics() {
				all = append(all, entry(t))
			}
			return all
		}
	}
	return treeDir("",
		treeNode{name: "acls", children: func() []treeNode { return aclFiles(image) }},
		treeDir("brokers", brokers...),
		treeFile("cluster", fields{
			{"id", image.ClusterID}, {"level", image.Level}, {"version", image.Version}, {"next_producer_id", image.NextProducerID},
			{"topics", image.TopicCount()}, {"partitions", image.PartitionCount()},
		}),
		treeDir("configs", configs...),
		treeDir("controllers", controllers...),
		treeFile("log", fields{
			{"snapshot_index", log.SnapshotIndex}, {"snapshot_term", log.SnapshotTerm},
			{"commit", log.Commit}, {"last_index", lastIndex(log)},
		}),
		treeNode{name: "tier", children: func() []treeNode { return tierFiles(image) }},
		treeNode{name: "rebalance", content: func() fields {
			_, job := recordFields(metadata.BalanceJobRecord(image.Balance))
			return append(job, field{"drained", brokersCell(image.Drained())})
		}},
		treeNode{name: "topic-ids", children: topics(func(t *metadata.Topic) treeNode { return treeFile(t.ID.String(), fields{{"name", t.Name}}) })},
		treeNode{name: "topics", children: topics(topicTree)},
	)
}

// aclFiles are numbered, since nothing shorter than all of an ACL names it.
func aclFiles(image *metadata.Image) (files []treeNode) {
	for i, a := range slices.SortedFunc(image.ACLs.All(), metadata.ACL.Compare) {
		files = append(files, treeFile(strconv.Itoa(i), fields{
			{"resource_type", a.Kind.String()}, {"resource_name", a.Name}, {"pattern_type", a.Pattern.String()},
			{"principal", a.Principal}, {"host", a.Host}, {"operation", a.Operation.String()}, {"permission", a.Permission.String()},
		}))
	}
	return files
}

// tierFiles has the tier id, and a file for each partition that has a chain.
func tierFiles(image *metadata.Image) (files []treeNode) {
	if image.TierID() != (metadata.ID{}) {
		files = append(files, treeFile("id", fields{{"id", image.TierID().String()}, {"folder", tier.Folder(image.TierID())}}))
	}
	for topic := range image.Topics() {
		for key, chain := range image.ChainsOf(topic.ID) {
			files = append(files, recordFile(topic.Name+"-"+optionalCell(&key.Index), func() *metadata.Record {
				return metadata.ChainRecord(key, chain.Start(), slices.Collect(chain.From(0))...)
			}))
		}
	}
	return files
}

func memberFields(m quorum.Member) fields {
	endpoints := make([]any, len(m.Endpoints))
	for i, e := range m.Endpoints {
		endpoints[i] = e.Listener + "://" + net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port)))
	}
	return fields{{"id", m.NodeID}, {"voter", m.Voter}, {"directory_id", metadata.ID(m.DirectoryID).String()}, {"endpoints", endpoints}, {"max_level", m.MaxLevel}}
}

func topicTree(t *metadata.Topic) treeNode {
	partitions := func() []treeNode {
		all := make([]treeNode, len(t.Partitions))
		for i, p := range t.Partitions {
			all[i] = recordFile(strconv.Itoa(i), func() *metadata.Record { return metadata.PartitionRecord(t.ID, int32(i), p) })
		}
		return all
	}
	return treeNode{name: t.Name, children: func() []treeNode {
		return []treeNode{
			treeFile("configs", configFields(metadata.TopicConfigsRecord(t.ID, t.Configs).GetConfigs())),
			treeFile("id", fields{{"id", t.ID.String()}}),
			{name: "partitions", children: partitions},
		}
	}}
}
