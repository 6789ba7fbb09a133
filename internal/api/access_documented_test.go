package api_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// documentedNeeds returns the second column of the manual's tables, by the first in lower case.
func documentedNeeds(t *testing.T) map[string]string {
	t.Helper()
	page, err := os.ReadFile("../../docs/permissions.md")
	tn.Equal(t, "error", err, nil)
	needs := map[string]string{}
	for line := range strings.Lines(string(page)) {
		if cells := strings.Split(line, "|"); len(cells) == 5 {
			needs[strings.ToLower(strings.TrimSpace(cells[1]))] = strings.TrimSpace(cells[2])
		}
	}
	needs[strings.ToLower(kmsg.AlterPartitionAssignments.Name())] = needs["alterpartitionreassignments"]
	return needs
}

// parseRights reads a text such as "`READ` on group and `READ` on topic".
func parseRights(t *testing.T, text, topic string) (rights []right) {
	t.Helper()
	for part := range strings.SplitSeq(text, " and ") {
		name, kind, _ := strings.Cut(part, " on ")
		op, err := kmsg.ParseACLOperation(strings.Trim(name, "`"))
		r, known := map[string]right{"topic": onTopic(op, topic), "group": onGroup(op), "transactional id": onTransaction(op), "cluster": onCluster(op)}[kind]
		if err != nil || !known {
			t.Fatalf("the manual says that the request needs %q", part)
		}
		rights = append(rights, r)
	}
	return rights
}

// weaker returns the rights with one taken away, or cut down to the DESCRIBE that it implies.
func weaker(rights []right) (sets [][]right) {
	for i, r := range rights {
		rest := slices.Delete(slices.Clone(rights), i, i+1)
		if sets = append(sets, rest); r.op != kmsg.ACLOperationDescribe {
			sets = append(sets, append(slices.Clone(rest), right{kmsg.ACLOperationDescribe, r.kind, r.name}))
		}
	}
	return sets
}

func TestTheDocumentedACLsAreNeededAndEnough(t *testing.T) {
	needs := documentedNeeds(t)
	for _, u := range uses() {
		if unguarded[u.Key] != "" {
			continue
		}
		t.Run(u.String(), func(t *testing.T) {
			var want contents
			runGuarded(t, func(t *testing.T, n *tn.Node, id [16]byte) {
				want = askFrom(n, tn.ClientIP, !u.OnBrokers, tn.At(u.MaxVersion, u.ready(t, n, id)))
			})
			topic := "t"
			if u.Key == kmsg.CreateTopics || u.variant == "creating a topic" {
				topic = "new"
			}
			for alternative := range strings.SplitSeq(needs[strings.ToLower(u.String())], " or ") {
				expectJustEnough(t, u, parseRights(t, alternative, topic), want)
			}
		})
	}
}

// expectJustEnough wants the errors that a caller with every right gets, which for most samples are none.
func expectJustEnough(t *testing.T, u use, rights []right, want contents) {
	t.Helper()
	runGuarded(t, func(t *testing.T, n *tn.Node, id [16]byte) {
		req := tn.At(u.MaxVersion, u.ready(t, n, id))
		for i, fewer := range weaker(rights) {
			ip := fmt.Sprint("10.0.2.", i+1)
			allowHost(n, ip, fewer...)
			before := stateOf(n)
			if got := askFrom(n, ip, !u.OnBrokers, req); !u.isDenied(got) || stateOf(n) != before {
				t.Errorf("with only %v: got the errors %v, and the state\n%sfrom\n%s", fewer, got.faults, stateOf(n), before)
			}
			if u.Key == kmsg.ShareAcknowledge { // Its epoch counts even if every topic is denied.
				req = tn.At(u.MaxVersion, u.ready(t, n, id))
			}
		}
		allowHost(n, strangerIP, rights...)
		got := askFrom(n, strangerIP, !u.OnBrokers, req)
		if u.Key == kmsg.CreateTopics { // Its settings take another right.
			got.faults = slices.DeleteFunc(got.faults, func(code int16) bool { return isDenial(code) && n.Image().Topic("new") != nil })
		}
		if u.isDenied(got) || slices.ContainsFunc(got.faults, isDenial) || !slices.Equal(got.faults, want.faults) {
			t.Errorf("with %v: got the errors %v and the lists %v, want the errors %v", rights, got.faults, got.items, want.faults)
		}
	})
}
