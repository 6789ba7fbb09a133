package consumer_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"
)

// seat is one instance of an application, whose processes may speak either protocol.
type seat struct {
	instance *string
	client   *client
	elder    *elder
	// mustJoin and mustSync say what the elder does next.
	mustJoin, mustSync bool
}

func (p *seat) held() (id string, h *holder) {
	if p.client != nil {
		return p.client.req.MemberID, &p.client.holder
	}
	return p.elder.id, &p.elder.holder
}

func (p *seat) runs() bool { return p.client != nil || p.elder != nil }

type model struct {
	*stage
	dice      *rand.Rand
	seats     []*seat
	processes int
	// faulty is set while answers get lost and members are slow.
	faulty bool
}

var modelTopics = []string{"t", "u", "v", "w"}

func (m *model) chance(n int) bool { return m.faulty && m.dice.IntN(n) == 0 }

func (m *model) someTopics() []string {
	return slices.DeleteFunc(slices.Clone(modelTopics), func(string) bool { return m.dice.IntN(3) == 0 })
}

func (m *model) start(p *seat) {
	m.processes++
	name := fmt.Sprint("p", m.processes)
	if *p = (seat{instance: p.instance, mustJoin: true}); m.dice.IntN(5) < 2 {
		p.client = m.client(name)
		p.client.req.InstanceID = p.instance
	} else {
		p.elder = m.elder(name, m.dice.IntN(2) == 0)
		p.elder.instance = p.instance
	}
	m.subscribe(p)
}

func (m *model) subscribe(p *seat) {
	if p.elder != nil {
		p.elder.topics, p.mustJoin = m.someTopics(), true
		return
	}
	p.client.req.SubscribedTopicNames, p.client.req.SubscribedTopicRegex = m.someTopics(), new([]string{"", "", "[t-w]"}[m.dice.IntN(3)])
}

func (m *model) stop(p *seat) {
	switch {
	case m.chance(3):
	case p.elder != nil:
		p.elder.leave()
	case p.instance != nil:
		p.client.leave(-2)
	default:
		p.client.leave(-1)
	}
	p.client, p.elder = nil, nil
}

func (m *model) stepClient(c *client) {
	if !m.chance(2) {
		c.revoke()
	}
	if resp := c.send(c.request()); !m.chance(6) {
		if c.receive(resp); resp.ErrorCode != 0 {
			c.drop()
			c.req.MemberEpoch = 0
		}
	}
}

func (m *model) stepElder(p *seat) {
	var verdict string
	switch e := p.elder; {
	case e.joining != nil:
		verdict = e.joined()
		p.mustSync = verdict == "NONE"
	case e.syncing != nil && m.chance(8):
		e.syncing, p.mustJoin = nil, true
	case e.syncing != nil:
		verdict = e.synced()
		p.mustJoin = p.mustJoin || !maps.Equal(e.owned, e.assigned)
	case p.mustSync:
		p.mustSync = false
		e.sendSync(e.share())
	case p.mustJoin && !m.chance(3):
		e.revoke()
		verdict = e.join()
		p.mustJoin, p.mustSync = false, verdict == "NONE"
	default:
		verdict = e.heartbeat()
	}
	switch verdict {
	case "UNKNOWN_MEMBER_ID", "FENCED_INSTANCE_ID":
		p.elder.id = ""
		fallthrough
	case "ILLEGAL_GENERATION":
		p.elder.drop()
		fallthrough
	case rebalancing:
		p.mustJoin = true
	}
}

func (m *model) step(p *seat) {
	if p.client != nil {
		m.stepClient(p.client)
	} else if p.elder != nil {
		m.stepElder(p)
	}
}

func (m *model) changeTopic() {
	switch name := modelTopics[m.dice.IntN(len(modelTopics))]; {
	case m.Image.Topic(name) != nil && name == "u":
		m.DeleteTopic(name)
	case m.Image.Topic(name) != nil:
		m.grow(name)
	// Classic members know topics by name alone, so none comes back.
	case name != "u":
		m.CreateTopic(name, 3)
	}
	for _, p := range m.seats {
		p.mustJoin = true
	}
}

func (m *model) failOver() {
	live, whole := m.describe(), m.replayed()
	m.Compact(m.dice)
	m.want("a replay of the compacted log", m.replayed(), whole)
	if m.Reload(); live.ErrorCode == 0 && !reflect.DeepEqual(m.describe(), live) {
		m.tb.Fatalf("after a failover the group is %+v, and it was %+v", m.describe(), live)
	}
	for _, p := range m.seats {
		if e := p.elder; e != nil && (e.joining != nil || e.syncing != nil) {
			e.joining, e.syncing, p.mustJoin = nil, nil, true
		}
	}
}

// owners fails if a partition has two. A process that has been removed counts as having noticed.
func (m *model) owners() map[part]string {
	members, owners := map[string]bool{}, map[part]string{}
	for _, member := range m.describe().Members {
		members[member.MemberID] = true
	}
	for _, member := range m.Machine.Describe("g", 5).Members {
		members[member.MemberID] = true
	}
	for _, p := range m.seats {
		if !p.runs() {
			continue
		}
		id, h := p.held()
		if !members[id] {
			h.drop()
		}
		for owned := range h.owned {
			if m.Image.Topic(owned.topic) == nil {
				continue
			}
			if other := owners[owned]; other != "" {
				m.tb.Fatalf("%v is owned by %s and %s, in the group %s", owned, other, id, m.state())
			}
			owners[owned] = id
		}
	}
	return owners
}

func (m *model) act() {
	switch p, roll := m.seats[m.dice.IntN(len(m.seats))], m.dice.IntN(100); {
	case roll < 1:
		m.changeTopic()
	case roll < 3:
		m.failOver()
	case roll < 13:
		m.Pass(time.Duration(m.dice.IntN(5000)) * time.Millisecond)
	case !p.runs():
		if roll < 40 {
			m.start(p)
		}
	case roll < 17:
		m.stop(p)
	case roll < 19:
		m.subscribe(p)
	default:
		m.step(p)
	}
}

func (m *model) checkConverged() {
	wanted := parts{}
	for _, p := range m.seats {
		for topic := range m.Image.Topics() {
			if p.elder != nil && slices.Contains(p.elder.topics, topic.Name) ||
				p.client != nil && (slices.Contains(p.client.req.SubscribedTopicNames, topic.Name) || *p.client.req.SubscribedTopicRegex != "") {
				for index := range topic.Partitions {
					wanted[part{topic.Name, int32(index)}] = true
				}
			}
		}
	}
	owned := parts{}
	for p := range m.owners() {
		owned[p] = true
	}
	m.want("the partitions that are read in "+m.state(), owned, wanted)
	if slices.ContainsFunc(m.seats, (*seat).runs) {
		m.want("the state", m.Machine.List(nil, nil)[0].GroupState, "Stable")
	}
}

func TestMixedGroupHasOneOwnerForEachPartition(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			m := &model{
				stage: newStage(t, fmt.Sprint("group.consumer.assignment.interval.ms=", seed%2*1000),
					"group.consumer.migration.policy="+[]string{"upgrade", "bidirectional", "bidirectional"}[seed%3]),
				dice: rand.New(rand.NewPCG(seed, 0)), seats: []*seat{{}, {}, {}, {instance: new("i")}, {instance: new("j")}},
			}
			for range 3 {
				m.faulty = true
				for range 500 {
					m.act()
					m.owners()
				}
				m.faulty = false
				for range 90 {
					for _, p := range m.seats {
						m.step(p)
					}
					m.owners()
					m.Pass(2 * time.Second)
				}
				m.checkConverged()
			}
		})
	}
}
