package herder

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/connect/internal/herder/assign"
	"github.com/klamm-io/klamm/connect/internal/herder/store"
	"github.com/klamm-io/klamm/connect/internal/runner"
)

// leader is what the loop remembers of the last round that it led. A successor needs none of it.
type leader struct {
	h *Herder
	// jobs are all that there were.
	jobs []assign.Job
	busy map[string]bool
	// missing is when each dead worker was first missed.
	missing map[string]time.Time
	// again is when another round is due, unless it is zero.
	again time.Time
}

func jobsOf(connectors map[string]store.Connector) (jobs []assign.Job) {
	for _, name := range slices.Sorted(maps.Keys(connectors)) {
		for task := assign.Itself; task < len(connectors[name].Tasks); task++ {
			jobs = append(jobs, assign.Job{Connector: name, Task: task})
		}
	}
	return jobs
}

func exists(j assign.Job, connectors map[string]store.Connector) bool {
	c, found := connectors[j.Connector]
	return found && j.Task >= assign.Itself && j.Task < len(c.Tasks)
}

func (l *leader) lead(ctx context.Context, members []kmsg.JoinGroupResponseMember) []kmsg.SyncGroupRequestGroupAssignment {
	common, claims, settled := assignment{Leader: l.h.token, LeaderURL: l.h.url, URLs: map[string]string{}}, map[string][]assign.Job{}, false
	for _, m := range members {
		var s subscription
		if err := json.Unmarshal(m.ProtocolMetadata, &s); err != nil {
			l.h.logger.Warn("a member of the group gets no work, since its subscription cannot be read", "member", m.MemberID, "error", err)
			continue
		}
		claims[m.MemberID], common.URLs[s.Worker], settled = s.Claims, s.URL, settled || s.Joins > 0
	}
	err := l.catchUp(ctx)
	connectors, offset := l.h.configs.All()
	l.jobs, l.again, common.Offset = jobsOf(connectors), time.Time{}, offset
	shares := claims
	switch {
	case err != nil:
		l.h.logger.Warn("the workers keep what they have until the leader has read its topics", "error", err)
		l.again = time.Now().Add(time.Second)
	case settled:
		shares = assign.Round(l.withoutHeld(common.URLs, claims), claims)
	default:
		// All the workers are new, so none of the old is expected back.
		shares = assign.Round(l.jobs, claims)
	}
	l.busy = map[string]bool{}
	assignments := make([]kmsg.SyncGroupRequestGroupAssignment, len(members))
	for i, m := range members {
		common.Jobs = shares[m.MemberID]
		for _, j := range slices.Concat(claims[m.MemberID], common.Jobs) {
			l.busy[j.Connector] = l.busy[j.Connector] || j.Task != assign.Itself
		}
		encoded, _ := json.Marshal(common) //nolint:errchkjson // It holds only strings and numbers.
		assignments[i] = kmsg.SyncGroupRequestGroupAssignment{MemberID: m.MemberID, MemberAssignment: encoded}
	}
	return assignments
}

func (l *leader) catchUp(ctx context.Context) error {
	h := l.h
	if h.worker.GroupID == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, h.worker.SessionTimeout/2)
	defer cancel()
	if err := h.claim(ctx); err != nil {
		return err
	}
	if h.configs.SessionKey() == nil {
		if err := h.commit(ctx, store.SessionKeyRecord([]byte(rand.Text()), time.Now())); err != nil {
			return err
		}
	}
	return h.statusLog.ReadToEnd(ctx)
}

// withoutHeld leaves out the jobs that wait for a dead worker to come back. They are known
// by their statuses, since a worker that stops cleanly leaves its jobs UNASSIGNED.
func (l *leader) withoutHeld(present map[string]string, claims map[string][]assign.Job) []assign.Job {
	now, missing := time.Now(), map[string]time.Time{}
	claimed := setOf(slices.Concat(slices.Collect(maps.Values(claims))...))
	jobs := slices.DeleteFunc(slices.Clone(l.jobs), func(j assign.Job) bool {
		status, found := l.h.statuses.Get(j)
		if claimed[j] || !found || status.State == string(runner.Unassigned) || present[status.WorkerID] != "" {
			return false
		}
		since, known := l.missing[status.WorkerID]
		if !known {
			since = now
		}
		missing[status.WorkerID] = since
		until := since.Add(l.h.worker.RebalanceDelay)
		if until.After(now) && (l.again.IsZero() || until.Before(l.again)) {
			l.again = until
		}
		return until.After(now)
	})
	for worker := range missing {
		if _, known := l.missing[worker]; !known {
			l.h.logger.Warn("a worker has gone; its jobs move unless it comes back", "worker", worker, "within", l.h.worker.RebalanceDelay)
		}
	}
	l.missing = missing
	return jobs
}
