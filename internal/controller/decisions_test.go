package controller

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/metadata"
)

// TestDecisions runs the transcripts in testdata. A command is a request, and
// each line of its input is an item: a name, then key=value options.
//
//	settings KEY=VALUE ...
//	cleaned id=N through=VERSION
//	create [validate]   NAME [p=N] [r=N] [on=PARTITION:BROKER,.../...] [set:KEY[=VALUE]]
//	grow [validate]     NAME to=N [on=BROKER,.../...]
//	delete              NAME|- [id=NAME]
//	alter [validate] [replace]   TYPE/NAME [set|delete|append|subtract:KEY[=VALUE]]
//	reserve
//	show
//
// runCluster has the commands about brokers and replicas.
func TestDecisions(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		s := newScript(t, metadata.MaxLevel)
		datadriven.RunTest(t, path, func(_ *testing.T, d *datadriven.TestData) string {
			s.out.Reset()
			s.run(d)
			return s.out.String()
		})
	})
}

func settingsWith(t *testing.T, overrides ...config.Override) *config.Settings {
	t.Helper()
	static, err := config.Load(config.Sources{Overrides: overrides})
	if err != nil {
		t.Fatal(err)
	}
	return static.Resolve(config.Dynamic{})
}

type script struct {
	State
	t   *testing.T
	out strings.Builder
}

func newScript(t *testing.T, level metadata.Level) *script {
	t.Helper()
	change, err := metadata.Empty().Apply(0, []*metadata.Record{metadata.LevelRecord(level)})
	if err != nil {
		t.Fatal(err)
	}
	return &script{t: t, State: State{
		Image: change.Image, Settings: settingsWith(t), Random: rand.NewChaCha8([32]byte{}),
		Positions: map[metadata.PartitionKey]map[int32]Position{},
	}}
}

func (s *script) apply(records []*metadata.Record) metadata.Change {
	change, err := s.Image.Apply(s.Image.Version+1, records)
	if err != nil {
		s.t.Fatal(err)
	}
	return change
}

func decide[R any](s *script, request Decision[R]) R {
	records, result := request.Decide(s.State)
	if len(records) == 0 {
		s.out.WriteString("no records\n")
		return result
	}
	s.Image = s.apply(append(records, Settle(s.State, s.apply(records))...)).Image
	fmt.Fprintf(&s.out, "version %d\n", s.Image.Version)
	return result
}

func (s *script) run(d *datadriven.TestData) {
	var items []item
	for line := range strings.Lines(d.Input) {
		items = append(items, strings.Fields(line))
	}
	var id int
	var through uint64
	d.MaybeScanArgs(s.t, "id", &id)
	var errs []error
	switch d.Cmd {
	case "settings":
		var overrides []config.Override
		for _, arg := range d.CmdArgs {
			overrides = append(overrides, config.Override{Key: arg.Key, Value: arg.Vals[0]})
		}
		s.Settings = settingsWith(s.t, overrides...)
	case "cleaned":
		d.ScanArgs(s.t, "through", &through)
		decide(s, ReportCleaned{Broker: int32(id), Epoch: s.epoch(d, int32(id)), Through: through})
		fmt.Fprintf(&s.out, "%d tombstones\n", s.Image.TombstoneCount())
	case "reserve":
		first := decide(s, ReserveProducerIDs{})
		fmt.Fprintf(&s.out, "from %d to %d\n", first, s.Image.NextProducerID)
	case "create":
		errs = each(decide(s, CreateTopics{each(items, item.newTopic), d.HasArg("validate")}), func(r CreatedTopic) error { return r.Err })
	case "grow":
		errs = decide(s, CreatePartitions{each(items, item.growth), d.HasArg("validate")})
	case "delete":
		errs = each(decide(s, DeleteTopics(each(items, s.topicRef))), func(r DeletedTopic) error { return r.Err })
	case "alter":
		errs = decide(s, AlterConfigs{each(items, func(i item) ConfigChange { return i.change(!d.HasArg("replace")) }), d.HasArg("validate")})
	case "show":
		s.show()
	default:
		s.runCluster(d, int32(id), items)
	}
	for i, err := range errs {
		fmt.Fprintf(&s.out, "%s: %s\n", items[i][0], outcome(err))
	}
}

func outcome(err error) string {
	if err == nil {
		return "ok"
	}
	return fmt.Sprintf("%s: %v", kerr.TypedErrorForCode(kafkaerr.Code(err)).Message, err)
}

func (s *script) show() {
	for topic := range s.Image.Topics() {
		fmt.Fprintf(&s.out, "%s %v\n", topic.Name, topic.Configs)
		for i, p := range topic.Partitions {
			fmt.Fprintf(&s.out, "  %d: %s\n", i, describe(p))
		}
	}
	for _, id := range []int32{metadata.AllNodes, 1, 2} {
		if configs := s.Image.NodeConfigs(id); len(configs) > 0 {
			fmt.Fprintf(&s.out, "node %d %v\n", id, configs)
		}
	}
}

func each[T, U any](items []T, convert func(T) U) (out []U) {
	for _, item := range items {
		out = append(out, convert(item))
	}
	return out
}

// item is the words of one line of input.
type item []string

func (i item) option(key string) (string, bool) {
	for _, word := range i[1:] {
		if value, ok := strings.CutPrefix(word, key+"="); ok {
			return value, true
		}
	}
	return "", false
}

func number(text string) int32 {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		panic(err)
	}
	return int32(n)
}

func numbers(text string) []int32 {
	return each(strings.FieldsFunc(text, func(r rune) bool { return r == ',' }), number)
}

func (i item) count(key string) int32 {
	if text, ok := i.option(key); ok {
		return number(text)
	}
	return Default
}

func (i item) ops() (ops []config.Op) {
	for _, word := range i[1:] {
		verb, setting, _ := strings.Cut(word, ":")
		if kind := slices.Index([]string{"set", "delete", "append", "subtract"}, verb); kind >= 0 {
			name, value, hasValue := strings.Cut(setting, "=")
			op := config.Op{Name: strings.ReplaceAll(name, `\xff`, "\xff"), Kind: kmsg.IncrementalAlterConfigOp(kind)}
			if hasValue {
				op.Value = &value
			}
			ops = append(ops, op)
		}
	}
	return ops
}

func (i item) settings() []Setting {
	return each(i.ops(), func(op config.Op) Setting { return Setting{op.Name, op.Value} })
}

func (i item) newTopic() NewTopic {
	topic := NewTopic{Name: strings.Trim(i[0], `"`), Partitions: i.count("p"), ReplicationFactor: int16(i.count("r")), Configs: i.settings()}
	if on, ok := i.option("on"); ok {
		topic.Assignment = each(strings.Split(on, "/"), func(text string) Assignment {
			index, replicas, _ := strings.Cut(text, ":")
			return Assignment{number(index), numbers(replicas)}
		})
	}
	return topic
}

func (i item) growth() Growth {
	g := Growth{Topic: i[0], Count: i.count("to")}
	if on, ok := i.option("on"); ok {
		g.Assignment = each(strings.Split(on, "/"), numbers)
	}
	return g
}

func (i item) change(incremental bool) ConfigChange {
	kind, name, _ := strings.Cut(i[0], "/")
	resourceType, _ := kmsg.ParseConfigResourceType(kind)
	return ConfigChange{Resource: Resource{resourceType, name}, Incremental: incremental, Ops: i.ops(), Settings: i.settings()}
}

func (s *script) topicRef(i item) (ref TopicRef) {
	if i[0] != "-" {
		ref.Name = &i[0]
	}
	if name, ok := i.option("id"); ok {
		ref.ID = metadata.ID{1}
		if topic := s.Image.Topic(name); topic != nil {
			ref.ID = topic.ID
		}
	}
	return ref
}
