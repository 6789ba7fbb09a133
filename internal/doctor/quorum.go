package doctor

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
)

// maxVoterLag is far more entries than are in flight to a voter that keeps up.
const maxVoterLag = 1000

// witness is the broker to believe: one in touch with the newest controller, or else any.
type witness struct {
	*visit
	quorum *admin.Quorum
	err    error
	// control is a connection of its own, since a request that waits for a controller holds up all that follow it.
	control kmsg.Requestor
}

// checkQuorum asks every broker, since one that is cut off knows nothing of the rest.
func (e *exam) checkQuorum(ctx context.Context, contact *visit, reached []*visit) (best witness, findings []Finding) {
	if len(reached) == 0 {
		reached = []*visit{contact}
	}
	ctx, cancel := context.WithTimeout(ctx, e.step)
	defer cancel()
	answers := each(reached, func(v *visit) witness { return e.askForQuorum(ctx, v) })
	best = answers[0]
	for _, w := range answers {
		if w.quorum != nil && (best.quorum == nil || w.quorum.Term > best.quorum.Term) {
			best = w
		}
	}
	if best.quorum == nil {
		if i := slices.IndexFunc(answers, func(w witness) bool { return isDenial(w.err) }); i >= 0 {
			return best, []Finding{unchecked(Quorum, "the quorum", "DESCRIBE on the cluster", answers[i].err)}
		}
		if admin.New(best.client, admin.Options{Contact: best.broker()}).Lacks(ctx, kmsg.DescribeQuorum) {
			return best, []Finding{{Quorum, Skipped, "the quorum, which these brokers cannot describe", "A cluster on ZooKeeper has none."}}
		}
		return best, []Finding{{
			Quorum, Problem, admin.NoControllerProblem,
			"Start the controllers that are down; what follows may be out of date. If half or more have lost their disks, see 'klamm quorum recover --help'.",
		}}
	}
	for _, w := range answers {
		if w.quorum == nil {
			findings = append(findings, Finding{
				Quorum, Problem, fmt.Sprintf("broker %d cannot reach the active controller: %s", w.id, admin.BriefCause(w.err)),
				"Check the network between it and the controllers' listeners. Its log has the cause.",
			})
		}
	}
	return best, orPassed(append(findings, judgeVoters(best.quorum)...), passed(Quorum, "node %d leads the quorum, and every voter keeps up", best.quorum.Leader))
}

func (e *exam) askForQuorum(ctx context.Context, v *visit) witness {
	client, err := e.newClient(v.address)
	if err != nil {
		return witness{visit: v, err: err}
	}
	w := witness{visit: v, control: client.SeedBrokers()[0]}
	w.err = admin.Retry(ctx, func() (err error) {
		w.quorum, err = admin.DescribeQuorum(ctx, w.control)
		return err
	})
	return w
}

func judgeVoters(q *admin.Quorum) (findings []Finding) {
	for _, text := range q.Problems() {
		findings = append(findings, Finding{
			Quorum, Problem, text, "Start it, or check the network between the controllers. The cluster stops changing if half of the voters are lost.",
		})
	}
	for _, m := range q.Voters {
		if !m.Silent() && *m.Lag > maxVoterLag {
			findings = append(findings, Finding{
				Quorum, Warning, fmt.Sprintf("voter %d lags %d entries behind the leader", m.ID, *m.Lag),
				"After a restart that passes by itself. If it lasts, look at that node's disk and network.",
			})
		}
	}
	return findings
}
