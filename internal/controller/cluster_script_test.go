package controller

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cockroachdb/datadriven"

	"github.com/klamm-io/klamm/internal/metadata"
)

// runCluster runs the commands below, and prints the partitions that each
// changes. Epochs are the current ones unless given. A partition is TOPIC-INDEX.
//
//	found level=N
//	register id=N [clean] [wiped] [retry] [alive] [foreign] [replaces=EPOCH] [max=LEVEL] [min=N] [rack=R] [cleaned=VERSION]
//	fence|unfence|stop|unregister id=N [epoch=N]
//	isr id=N [epoch=N]      PARTITION to=BROKER[@EPOCH],... [le=N] [pe=N]
//	damage id=N [epoch=N]   PARTITION
//	recover                 PARTITION id=N last=EPOCH end=N [damaged] [epoch=N] [le=N]
//	rebalance
//	add-replicas
//	elect [unclean] [all]   PARTITION
//	reassign [fixed]        PARTITION [to=BROKER,...]
//	upgrade level=N [validate] [controller=LEVEL]
func (s *script) runCluster(d *datadriven.TestData, id int32, items []item) {
	defer s.showChanges(s.Image)
	switch d.Cmd {
	case "found":
		s.Image = newScript(s.t, metadata.Level(s.arg(d, "level", 0))).Image
	case "register":
		s.register(d, id)
	case "fence":
		s.report(decide(s, FenceBroker{id, s.epoch(d, id)}))
	case "unfence":
		s.report(decide(s, UnfenceBroker{id, s.epoch(d, id)}))
	case "stop":
		s.report(decide(s, StopBroker{id, s.epoch(d, id)}))
	case "unregister":
		s.report(decide(s, UnregisterBroker{id}))
	case "damage":
		s.report(decide(s, ReportDamage{id, s.epoch(d, id), each(items, s.key)}))
	case "isr":
		for i, r := range decide(s, AlterISR{id, s.epoch(d, id), each(items, s.isrChange)}) {
			fmt.Fprintf(&s.out, "%s: %s\n", items[i][0], outcome(r.Err))
		}
	case "recover":
		for _, i := range items {
			s.notePosition(i)
		}
		s.showElections(decide(s, Recover{}))
	case "rebalance":
		s.showElections(decide(s, Rebalance{}))
	case "add-replicas":
		fmt.Fprintln(&s.out, decide(s, GrowInternalTopics{}))
	case "elect":
		s.showResults(decide(s, ElectLeaders{d.HasArg("unclean"), d.HasArg("all"), each(items, item.ref)}))
	case "reassign":
		s.showResults(decide(s, Reassign{!d.HasArg("fixed"), each(items, item.target)}))
	case "upgrade":
		controllers := map[int32]metadata.Level{9: metadata.Level(s.arg(d, "controller", int64(metadata.MaxLevel)))}
		s.report(decide(s, UpdateLevel{metadata.Level(s.arg(d, "level", 0)), controllers, d.HasArg("validate")}))
	default:
		d.Fatalf(s.t, "unknown command")
	}
}

func (s *script) arg(d *datadriven.TestData, key string, value int64) int64 {
	d.MaybeScanArgs(s.t, key, &value)
	return value
}

func (s *script) epoch(d *datadriven.TestData, id int32) int64 {
	return s.arg(d, "epoch", s.currentEpoch(id))
}

func (s *script) currentEpoch(id int32) int64 {
	if b := s.Image.Broker(id); b != nil {
		return b.Epoch
	}
	return noEpoch
}

// restart returns the request of a new process that follows an unclean stop.
func (s *script) restart(id int32) RegisterBroker {
	next := s.Image.Version + 1
	r := RegisterBroker{
		Broker:     metadata.Broker{ID: id, Incarnation: metadata.ID{1, byte(next), byte(next >> 8)}, MaxLevel: metadata.MaxLevel},
		CleanEpoch: noEpoch, Replaces: s.currentEpoch(id), OldIsGone: true,
	}
	r.Broker.Endpoints = []metadata.Endpoint{{Host: "localhost", Port: 9090 + id}}
	if old := s.Image.Broker(id); old != nil {
		r.Broker.DirectoryID = old.DirectoryID
	}
	return r
}

func (s *script) register(d *datadriven.TestData, id int32) {
	r := s.restart(id)
	if d.HasArg("clean") {
		r.CleanEpoch = s.epoch(d, id)
	}
	if d.HasArg("wiped") {
		r.Broker.DirectoryID = r.Broker.Incarnation
	}
	if d.HasArg("retry") {
		r.Broker.Incarnation = s.Image.Broker(id).Incarnation
	}
	if d.HasArg("foreign") {
		r.ClusterID = "other"
	}
	r.OldIsGone, r.Replaces = !d.HasArg("alive"), s.arg(d, "replaces", r.Replaces)
	r.Broker.MaxLevel = metadata.Level(s.arg(d, "max", int64(metadata.MaxLevel)))
	d.MaybeScanArgs(s.t, "min", &r.Broker.Defaults.MinInSyncReplicas)
	d.MaybeScanArgs(s.t, "rack", &r.Broker.Rack)
	d.MaybeScanArgs(s.t, "cleaned", &r.Broker.CleanedThrough)
	got := decide(s, r)
	if s.report(got.Err); got.Err == nil {
		fmt.Fprintf(&s.out, "epoch %d\n", got.Epoch)
	}
}

func (i item) ref() PartitionRef {
	topic, index, _ := strings.Cut(i[0], "-")
	return PartitionRef{topic, number(index)}
}

func (i item) target() Target {
	t := Target{PartitionRef: i.ref()}
	if to, ok := i.option("to"); ok {
		t.Replicas = append([]int32{}, numbers(to)...)
	}
	return t
}

func (i item) or(key string, value int32) int32 {
	if text, ok := i.option(key); ok {
		return number(text)
	}
	return value
}

func (s *script) key(i item) metadata.PartitionKey {
	key := metadata.PartitionKey{Topic: metadata.ID{1}, Index: i.ref().Partition}
	if topic := s.Image.Topic(i.ref().Topic); topic != nil {
		key.Topic = topic.ID
	}
	return key
}

func (s *script) partition(i item) *metadata.Partition {
	if p := s.Image.Topic(i.ref().Topic).Partition(i.ref().Partition); p != nil {
		return p
	}
	return &metadata.Partition{}
}

func (s *script) isrChange(i item) ISRChange {
	p := s.partition(i)
	to, _ := i.option("to")
	return ISRChange{s.key(i), i.or("le", p.LeaderEpoch), i.or("pe", p.PartitionEpoch), each(strings.Split(to, ","), func(text string) ISRMember {
		if id, epoch, given := strings.Cut(text, "@"); given {
			return ISRMember{number(id), int64(number(epoch))}
		}
		return ISRMember{number(text), s.currentEpoch(number(text))}
	})}
}

func (s *script) notePosition(i item) {
	id := i.count("id")
	s.setPosition(s.key(i), id, Position{
		BrokerEpoch: int64(i.or("epoch", int32(s.currentEpoch(id)))), LeaderEpoch: i.or("le", s.partition(i).LeaderEpoch),
		LastEpoch: i.count("last"), End: int64(i.count("end")), Damaged: slices.Contains(i, "damaged"),
	})
}

func (s *script) setPosition(key metadata.PartitionKey, id int32, at Position) {
	if s.Positions[key] == nil {
		s.Positions[key] = map[int32]Position{}
	}
	s.Positions[key][id] = at
}

func (s *script) report(err error) {
	if err != nil {
		fmt.Fprintln(&s.out, outcome(err))
	}
}

func (s *script) showResults(results []PartitionResult) {
	for _, r := range results {
		fmt.Fprintf(&s.out, "%s-%d: %s\n", r.Topic, r.Partition, outcome(r.Err))
	}
}

func (s *script) showElections(elections []Election) {
	for _, e := range elections {
		fmt.Fprintf(&s.out, "%s-%d: elected %d, unclean %t\n", e.Topic, e.Partition, e.Leader, e.Unclean)
	}
}

func (s *script) showChanges(before *metadata.Image) {
	for topic := range s.Image.Topics() {
		for i, p := range topic.Partitions {
			if p != before.TopicByID(topic.ID).Partition(int32(i)) {
				fmt.Fprintf(&s.out, "  %s-%d: %s\n", topic.Name, i, describe(p))
			}
		}
	}
}

func describe(p *metadata.Partition) string {
	text := fmt.Sprintf("replicas %v in sync %v", p.Replicas, p.ISR)
	for i, set := range [][]int32{p.Eligible, p.LastKnown, p.Adding, p.Removing} {
		if len(set) > 0 {
			text += fmt.Sprintf(" %s %v", []string{"eligible", "last known", "adding", "removing"}[i], set)
		}
	}
	return text + fmt.Sprintf(" leader %d epochs %d/%d", p.Leader, p.LeaderEpoch, p.PartitionEpoch)
}
