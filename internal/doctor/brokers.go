package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
)

const advertiseAdvice = "Set that broker's advertised.listeners (or --advertise) to an address by which clients reach it, and no other broker."

// checkBrokers goes to each broker at the address that the cluster gives out for
// it, which is what clients do after their first request. It returns those that it reached.
func (e *exam) checkBrokers(ctx context.Context, contact *visit) (reached []*visit, findings []Finding) {
	var live []admin.Registration
	for _, b := range contact.roster.Brokers {
		if !b.Fenced {
			live = append(live, b)
			continue
		}
		findings = append(findings, Finding{
			Brokers, Problem, b.FencedProblem(),
			"Start it, or read in its log why it cannot reach the controllers. If it is gone for good, see 'klamm cluster unregister --help'.",
		})
	}
	if len(contact.roster.Brokers) == 0 {
		return nil, []Finding{{
			Brokers, Problem, contact.address + " names no broker to go on to",
			"Check that the brokers run, and that each has this listener's name in advertised.listeners.",
		}}
	}
	for _, v := range each(live, func(b admin.Registration) *visit { return e.visitBroker(ctx, contact.roster, b) }) {
		for _, f := range v.findings {
			if f.Status != OK && !slices.Contains(contact.findings, f) {
				findings = append(findings, f)
			}
		}
		if !hasProblem(v.findings) {
			reached = append(reached, v)
		}
	}
	return reached, orPassed(findings, passed(Brokers, "every broker answers at its advertised address: %s", some(addresses(reached))))
}

func addresses(visits []*visit) (names []string) {
	for _, v := range visits {
		names = append(names, fmt.Sprintf("%d at %s", v.id, v.address))
	}
	return names
}

func (e *exam) visitBroker(ctx context.Context, r admin.Roster, b admin.Registration) *visit {
	v := e.visit(ctx, b.Address, greeting(&r.ClusterID, b.ID))
	for i, f := range v.findings {
		if f.Status != Problem {
			continue
		}
		v.findings[i].Check, v.findings[i].Text = Brokers, fmt.Sprintf("broker %d advertises %s, but %s", b.ID, b.Address, f.Text)
		if f.Check == Network {
			v.findings[i].Remedy = advertiseAdvice + " Until then they connect, but cannot produce or consume."
			if len(r.Brokers) > 1 { // An only broker has just answered, so it runs.
				v.findings[i].Remedy = "If it is down, start it. If it runs, the address is wrong. " + v.findings[i].Remedy
			}
		}
	}
	var other string
	switch {
	case v.denied:
		other = e.identify(ctx, r, b)
	case v.client == nil || v.vouched:
	case v.roster.ClusterID != r.ClusterID:
		other = "a node of another cluster, " + v.roster.ClusterID
	case e.isAnotherBroker(ctx, v):
		other = "another broker of the cluster"
	}
	if other != "" {
		v.add(Finding{Brokers, Problem, fmt.Sprintf("broker %d advertises %s, but that leads to %s", b.ID, b.Address, other), advertiseAdvice})
	}
	return v
}

// identify finds out, without logging in, who is at the address that b advertises.
func (e *exam) identify(ctx context.Context, r admin.Roster, b admin.Registration) string {
	ctx, cancel := context.WithTimeout(ctx, e.step)
	defer cancel()
	for _, other := range r.Brokers {
		resp, err := e.ask(ctx, b.Address, greeting(&r.ClusterID, other.ID))
		if err != nil {
			return "another node"
		} else if resp.ErrorCode == 0 {
			return fmt.Sprint("broker ", other.ID)
		}
	}
	return "a node that is no broker of this cluster"
}

// isAnotherBroker suits brokers that cannot be asked who they are: each describes only its own settings.
func (e *exam) isAnotherBroker(ctx context.Context, v *visit) bool {
	ctx, cancel := context.WithTimeout(ctx, e.step)
	defer cancel()
	req := kmsg.NewPtrDescribeConfigsRequest()
	req.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: fmt.Sprint(v.id), ConfigNames: []string{"node.id"}}}
	resp, err := req.RequestWith(ctx, v.broker())
	return err == nil && len(resp.Resources) == 1 && errors.Is(kerr.ErrorForCode(resp.Resources[0].ErrorCode), kerr.InvalidRequest)
}
