package replica

import (
	"cmp"
	"time"
)

// brake is the throttle that holds one copy back, with its rate. The zero brake holds nothing.
type brake struct {
	throttle *throttle
	rate     int64
}

func (b brake) delay(now time.Time) time.Duration {
	if b.throttle == nil {
		return 0
	}
	return b.throttle.delay(b.rate, now)
}

func (b brake) charge(bytes int) {
	if b.throttle != nil {
		b.throttle.charge(bytes)
	}
}

// leaderBrake is for what a follower is sent. An operator's throttle comes before that of balancing. It needs p.mu.
func (p *Partition) leaderBrake(follower int32) brake {
	switch m := p.manager; {
	case p.inSync(follower):
		return brake{}
	case p.log.Settings().LeaderThrottled.Has(p.id.Partition, m.nodeID):
		return brake{&m.leaderThrottle, m.replication().LeaderThrottle}
	default:
		return p.balanceBrake(follower, &m.balanceOut)
	}
}

// followerBrake is leaderBrake for what this replica fetches.
func (p *Partition) followerBrake() brake {
	switch m := p.manager; {
	case p.inSync(m.nodeID):
		return brake{}
	case p.log.Settings().FollowerThrottled.Has(p.id.Partition, m.nodeID):
		return brake{&m.followerThrottle, m.replication().FollowerThrottle}
	default:
		return p.balanceBrake(m.nodeID, &m.balanceIn)
	}
}

// balanceBrake goes by the job in the metadata, so no setting has to be made or taken back.
func (p *Partition) balanceBrake(to int32, t *throttle) brake {
	job := &p.manager.arriving.Load().Balance
	if !job.Copies(p.key(), to) {
		return brake{}
	}
	return brake{t, cmp.Or(job.Throttle, p.manager.Settings().Broker().Balance.Throttle)}
}
