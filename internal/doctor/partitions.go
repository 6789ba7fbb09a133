package doctor

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
)

// searchable are the partitions whose leaders can be asked, and the number of the others.
type searchable struct {
	partitions []admin.TopicPartition
	others     int
	// cutOff names those of the others that have a leader.
	cutOff  []string
	unknown bool
}

func (e *exam) checkPartitions(ctx context.Context, w witness, reached []*visit) (led searchable, findings []Finding) {
	ctx, cancel := context.WithTimeout(ctx, 2*e.step)
	defer cancel()
	adding := e.arrivingReplicas(ctx, w)
	topics, err := admin.Layout(ctx, w.broker())
	if err != nil {
		return searchable{unknown: true}, []Finding{unchecked(Partitions, "the partitions", "DESCRIBE on the topics", err)}
	}
	health, err := admin.JudgePartitions(ctx, w.broker(), topics, adding)
	byState := map[admin.Trouble][]string{}
	for _, t := range health.Troubled {
		byState[t.State] = append(byState[t.State], fmt.Sprintf("%s-%d", t.Topic, t.Partition))
	}
	for _, kind := range []struct {
		state        admin.Trouble
		text, remedy string
	}{
		{admin.Offline, "offline, with no leader to read from or write to", "Bring back a broker or disk that has their replicas; " + e.command("cluster status") +
			" lists them. If a replica that is out of sync runs, the last resort, which loses records, is " + e.command("partition elect --all --unclean") + "."},
		{admin.UnderMinISR, "under min.insync.replicas, refusing acks=all writes", "Bring their other replicas back. Lowering the topic's min.insync.replicas lets writes go on with fewer copies."},
		{admin.UnderReplicated, "under-replicated", "Start any broker that is down, and they catch up by themselves. If all run, look at the disk and network of the replicas that " +
			e.command("cluster status") + " shows to be out of sync."},
	} {
		if names := byState[kind.state]; len(names) > 0 {
			findings = append(findings, Finding{Partitions, Problem, kind.text + ": " + some(names), kind.remedy})
		}
	}
	// Without a controller, the metadata goes on naming a leader that has died.
	if led = ledBy(reached, topics); len(led.cutOff) > 0 {
		findings = append(findings, Finding{
			Partitions, Problem, "led by a broker that was not reached, so closed to this client: " + some(led.cutOff),
			"Mend that broker, as above. If it is down, another replica can take over only while there is an active controller.",
		})
	}
	if err != nil {
		findings = append(findings, unchecked(Partitions, "min.insync.replicas", "DESCRIBE_CONFIGS on the topics", err))
	}
	return led, orPassed(findings,
		passed(Partitions, "every partition that you may see (%d) has a leader and its replicas in sync", health.Counts.Total))
}

// arrivingReplicas counts what reassignments are adding, which is not yet owed. Without it they pass for missing.
func (e *exam) arrivingReplicas(ctx context.Context, w witness) map[admin.TopicPartition]int {
	if w.quorum == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, e.step)
	defer cancel()
	resp, err := kmsg.NewPtrListPartitionReassignmentsRequest().RequestWith(ctx, w.control)
	if err != nil {
		return nil
	}
	adding := map[admin.TopicPartition]int{}
	for _, t := range resp.Topics {
		for _, p := range t.Partitions {
			adding[admin.TopicPartition{Topic: t.Topic, Partition: p.Partition}] = len(p.AddingReplicas)
		}
	}
	return adding
}

func ledBy(reached []*visit, topics []kmsg.MetadataResponseTopic) (led searchable) {
	for _, t := range topics {
		for _, p := range t.Partitions {
			if slices.ContainsFunc(reached, func(v *visit) bool { return v.id == p.Leader }) {
				led.partitions = append(led.partitions, admin.TopicPartition{Topic: admin.TextOf(t.Topic), Partition: p.Partition})
				continue
			}
			if led.others++; p.Leader >= 0 {
				led.cutOff = append(led.cutOff, fmt.Sprintf("%s-%d", admin.TextOf(t.Topic), p.Partition))
			}
		}
	}
	return led
}

// checkTransactions comes last, and has what time is left.
func (e *exam) checkTransactions(ctx context.Context, w witness, led searchable) (findings []Finding) {
	if led.unknown {
		return []Finding{{Transactions, Skipped, "hanging transactions, since the partitions are not known", mendFirst}}
	}
	if led.others > 0 {
		findings = append(findings, Finding{Transactions, Skipped, fmt.Sprintf("hanging transactions in the partitions (%d) whose leader was not reached", led.others), mendFirst})
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, e.step) // A coordinator may be missing too, and would be waited for.
		defer cancel()
	}
	hanging, err := admin.New(w.client, admin.Options{Timeout: e.Timeout, TimeoutFlag: "--timeout", Contact: w.broker()}).Hanging(ctx, led.partitions, nil)
	for _, h := range hanging[:min(len(hanging), maxNamed)] {
		findings = append(findings, Finding{
			Transactions, Problem,
			fmt.Sprintf("a transaction of producer %d hangs in %s-%d, where it stops read_committed consumers and compaction at offset %d", h.ProducerID, h.Topic, h.Partition, h.StartOffset),
			"Abort it with " + e.command("txn abort --topic %s --partition %d --start-offset %d", admin.ShellWord(h.Topic), h.Partition, h.StartOffset) + ".",
		})
	}
	if more := len(hanging) - maxNamed; more > 0 {
		findings = append(findings, Finding{Transactions, Problem, fmt.Sprintf("and %d more", more), e.command("txn list --hanging") + " lists them."})
	}
	if err != nil {
		findings = append(findings, unchecked(Transactions, "hanging transactions", "READ on every topic, and DESCRIBE on the cluster and every transactional id", err))
	}
	return orPassed(findings, passed(Transactions, "no transaction hangs in the partitions that you may see"))
}
