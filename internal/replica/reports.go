package replica

import (
	"context"
	"slices"

	"github.com/klamm-io/klamm/internal/controller"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/sleep"
)

// ReportAgain repeats the positions of leaderless partitions, which a new controller does not have.
func (m *Manager) ReportAgain() {
	for p := range m.Partitions() {
		p.mu.Lock()
		if p.state != nil && p.state.Leader == metadata.NoLeader {
			m.reporting.add(p)
		}
		p.mu.Unlock()
	}
}

// sendReports tells the controller of damage, of failed directories and of where leaderless logs end,
// and starts the repairs that the metadata then allows.
func (m *Manager) sendReports(ctx context.Context) {
	// disowned holds the damaged replicas whose report has raised the leader epoch.
	// They have not fetched since, so no proposal can count on what they held.
	disowned := map[*Partition]bool{}
	for ctx.Err() == nil {
		partitions := m.reporting.next(ctx, maxItemsPerCall)
		report := controller.Report{Broker: m.nodeID, Epoch: m.brokerEpoch, Positions: map[metadata.PartitionKey]controller.Position{}}
		var damaged []*Partition
		repeated := false
		for _, p := range partitions {
			p.addDirNews(&report.Dirs)
			switch need := p.describe(report.Positions); {
			case need == needsRepair && disowned[p]:
				// Damage that is found after the cut needs a report of its own.
				if p.repair() {
					delete(disowned, p)
				} else {
					sleep.For(ctx, controllerRetryPause)
				}
				m.reporting.add(p)
			case need != needsNothing:
				damaged, report.Damaged = append(damaged, p), append(report.Damaged, p.key())
				repeated = repeated || disowned[p]
			default:
				delete(disowned, p)
			}
		}
		if len(report.Positions)+len(report.Damaged) == 0 && report.Dirs.IsEmpty() {
			continue
		}
		if repeated {
			sleep.For(ctx, controllerRetryPause)
		}
		version, err := m.controller.Report(ctx, report)
		if err == nil && len(damaged) > 0 {
			err = m.Await(ctx, version)
		}
		if err != nil {
			sleep.For(ctx, controllerRetryPause)
			m.reporting.add(partitions...)
			continue
		}
		for _, p := range damaged {
			disowned[p] = true
		}
		m.reporting.add(damaged...)
	}
}

type need int

const (
	needsNothing need = iota
	// needsDisowning is a damaged replica that others still count on.
	needsDisowning
	// needsRepair is a damaged replica that has a leader to copy from.
	needsRepair
)

// describe adds the replica's position if the partition has no leader, and says what its damage calls for.
func (p *Partition) describe(positions map[metadata.PartitionKey]controller.Position) need {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.state == nil || p.log.Dir().Err() != nil {
		return needsNothing
	}
	// A follower's last write ended before this state was taken on, so the position is final.
	if p.state.Leader == metadata.NoLeader {
		epoch, end := p.log.Last()
		positions[p.key()] = controller.Position{LeaderEpoch: p.state.LeaderEpoch, LastEpoch: epoch, End: end, Damaged: p.damaged}
	}
	return p.need()
}

func (p *Partition) need() need {
	if p.state == nil || !p.damaged {
		return needsNothing
	}
	switch trusted := p.inSync(p.manager.nodeID) || slices.Contains(p.state.Eligible, p.manager.nodeID); {
	case trusted && len(p.state.ISR)+len(p.state.Eligible) > 1:
		return needsDisowning
	case !trusted && p.fetcher != nil:
		return needsRepair
	}
	return needsNothing
}

// repair cuts the log at its damage and lets it fetch again. It reports whether it did.
func (p *Partition) repair() bool {
	p.gate.enter()
	defer p.gate.leave()
	p.mu.Lock()
	need := p.need()
	p.mu.Unlock()
	if need != needsRepair {
		return false
	}
	m := p.manager
	at, _ := p.log.Damage()
	if err := p.log.CutDamage(); err != nil {
		return false // The log has said why.
	}
	m.counters.repairs.Add(1)
	m.logger.Warn("cut a damaged replica, to copy the rest from its leader", "partition", p.id, "offset", at)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.afterCut()
	_, p.damaged = p.log.Damage()
	p.fetcher.invite(p)
	return true
}
