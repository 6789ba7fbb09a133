package mirror

import (
	"context"
	"time"

	"github.com/klamm-io/klamm/connect"
)

// heartbeatTask writes the time to the target, where other mirrors can carry it further.
type heartbeatTask struct {
	source, target string
	beats          schedule
}

func openHeartbeats(ctx context.Context, env connect.SourceEnv, cfg connect.Config) (connect.Source, error) {
	t := &heartbeatTask{cfg[sourcePrefix+"alias"], cfg[targetPrefix+"alias"], schedule{period: interval(cfg, "emit.heartbeats")}}
	if t.beats.period == 0 {
		return t, nil
	}
	ctx, cancel := context.WithTimeout(ctx, cfg.Millis("admin.timeout.ms"))
	defer cancel()
	target, _, err := dialTarget(ctx, env.Env, cfg)
	if err != nil {
		return nil, err
	}
	defer target.Close()
	if err := target.ensureOwn(ctx, heartbeatsTopic, cfg, "heartbeats.topic.replication.factor"); err != nil {
		return nil, err
	}
	return t, nil
}

func (t *heartbeatTask) Poll(ctx context.Context) ([]connect.SourceRecord, error) {
	if t.beats.due() {
		t.beats.done()
		return []connect.SourceRecord{heartbeatRecord(t.source, t.target, time.Now())}, nil
	}
	wait := pollWait
	if t.beats.period > 0 {
		wait = min(wait, time.Until(t.beats.next))
	}
	select {
	case <-time.After(wait):
		return nil, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (*heartbeatTask) Close() error { return nil }
