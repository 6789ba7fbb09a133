package importer

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/klamm-io/klamm/internal/importer/kafkalog"
	"github.com/klamm-io/klamm/internal/importer/kraft"
)

// source is all that the node's directories say, short of their batches.
type source struct {
	*kraft.State
	clusterID string
	// unclaimed has the directories of partitions, by name, until a topic claims them.
	unclaimed map[string][]*logDir
}

// logDir is a directory with its checkpoints, which are by partition.
type logDir struct {
	kafkalog.Dir
	starts, synced, cleaned map[string]int64
	clean                   bool
}

// survey reads the metadata and finds each partition's segments.
func (p *Plan) survey(ctx context.Context) (*source, error) {
	if err := p.checkStopped(); err != nil {
		return nil, err
	}
	s := &source{unclaimed: map[string][]*logDir{}}
	for _, dir := range p.cfg.Sources {
		if err := p.identify(s, dir.Dir); err != nil {
			return nil, err
		}
		if err := s.list(dir.Dir); err != nil {
			return nil, err
		}
	}
	holders := s.unclaimed[kraft.DirName]
	delete(s.unclaimed, kraft.DirName)
	switch {
	case len(holders) == 0:
		return nil, fmt.Errorf("no directory holds %s: name the node's metadata.log.dir too", kraft.DirName)
	case len(holders) > 1:
		return nil, fmt.Errorf("both %s and %s hold %s: name each directory of one node once", holders[0].Path, holders[1].Path, kraft.DirName)
	}
	var err error
	switch s.State, err = kraft.Load(ctx, holders[0].Dir); {
	case err != nil:
		return nil, err
	case s.Migrating:
		return nil, errors.New("the cluster is still migrating from ZooKeeper: finish that with Kafka first")
	case !s.Brokers[p.NodeID]:
		return nil, fmt.Errorf("node %d is not a broker of its cluster, so it holds no partitions: name a broker's directories", p.NodeID)
	case s.Torn != nil:
		p.notef("%s: a torn write at the end of the metadata is left off", s.Torn)
	}
	if err := p.translate(s); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(s.unclaimed)) {
		p.notef("%s is passed over, since the metadata has no such partition", s.unclaimed[name][0].Name(name))
	}
	return s, nil
}

// identify holds a directory against those before it.
func (p *Plan) identify(s *source, dir kafkalog.Dir) error {
	const name = "meta.properties"
	fields, err := dir.Properties(name)
	if err != nil {
		return err
	}
	node, err := strconv.ParseUint(fields["node.id"], 10, 31)
	switch cluster := fields["cluster.id"]; {
	case len(fields) == 0:
		return fmt.Errorf("%s is not a log directory of Kafka: it has no %s", dir.Path, name)
	case fields["version"] == "0" || fields["version"] == "" && fields["broker.id"] != "":
		return fmt.Errorf("%s is from a cluster that keeps its metadata in ZooKeeper: migrate it to KRaft first, or copy it with the mirror connector", dir.Path)
	case fields["version"] != "1" || err != nil || cluster == "":
		return fmt.Errorf("%s must give version=1, node.id and cluster.id", dir.Name(name))
	case s.clusterID != "" && (s.clusterID != cluster || p.NodeID != int32(node)):
		return fmt.Errorf("%s belongs to node %d of cluster %s, and %s to node %d of cluster %s: name the directories of one node",
			dir.Path, node, cluster, p.cfg.Sources[0].Path, p.NodeID, s.clusterID)
	default:
		s.clusterID, p.NodeID = cluster, int32(node)
		return nil
	}
}

func (s *source) list(dir kafkalog.Dir) error {
	entries, err := fs.ReadDir(dir, ".")
	if err != nil {
		return fmt.Errorf("%s: %w", dir.Path, err)
	}
	d := &logDir{Dir: dir}
	for _, e := range entries {
		d.clean = d.clean || e.Name() == ".kafka_cleanshutdown"
		// The names of leftovers end in -delete, -future or -stray, and not in a number.
		if at := strings.LastIndexByte(e.Name(), '-'); at > 0 && !e.Type().IsRegular() {
			if _, err := strconv.ParseUint(e.Name()[at+1:], 10, 31); err == nil {
				s.unclaimed[e.Name()] = append(s.unclaimed[e.Name()], d)
			}
		}
	}
	var faults [3]error
	d.starts, faults[0] = dir.Offsets("log-start-offset-checkpoint")
	d.synced, faults[1] = dir.Offsets("recovery-point-offset-checkpoint")
	d.cleaned, faults[2] = dir.Offsets("cleaner-offset-checkpoint")
	return errors.Join(faults[:]...)
}

// fingerprintOf differs between imports that could write different logs. Any start of Kafka adds to its metadata.
func (p *Plan) fingerprintOf(s *source) string {
	text := fmt.Appendln(nil, s.clusterID, p.NodeID, s.End, p.cfg.Keys != nil)
	for _, part := range p.partitions {
		text = fmt.Appendln(text, part.id, part.id.TopicID, part.start)
		for _, segment := range part.log.Segments {
			text = fmt.Appendln(text, segment.Base, segment.Size)
		}
	}
	return fmt.Sprintf("%x", sha256.Sum256(text))
}
