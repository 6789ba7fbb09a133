package doctor

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/admin"
)

// A disk with less than these shares of it free is a warning, and a problem.
const lowDiskPercent, fullDiskPercent = 10, 2

func (e *exam) checkDisks(ctx context.Context, reached []*visit) []Finding {
	if len(reached) == 0 {
		return []Finding{{Disks, Skipped, "the disks, since no broker was reached", mendFirst}}
	}
	ctx, cancel := context.WithTimeout(ctx, e.step)
	defer cancel()
	// Every broker gives the same denial.
	findings := slices.Compact(slices.Concat(each(reached, func(v *visit) []Finding { return e.checkDirs(ctx, v) })...))
	return orPassed(findings, passed(Disks, "every data directory of the brokers that answer works, and has %d%% or more of its disk free", lowDiskPercent))
}

func (e *exam) checkDirs(ctx context.Context, v *visit) (findings []Finding) {
	req := kmsg.NewPtrDescribeLogDirsRequest()
	req.Topics = []kmsg.DescribeLogDirsRequestTopic{} // No replicas, where nil means all.
	resp, err := req.RequestWith(ctx, v.broker())
	if err == nil {
		err = admin.Refused(resp.ErrorCode, nil)
	}
	if err == nil && len(resp.Dirs) == 0 {
		err = kerr.ClusterAuthorizationFailed // Versions without an error code deny so.
	}
	if isDenial(err) {
		return []Finding{unchecked(Disks, "the disks", "DESCRIBE on the cluster", err)}
	} else if err != nil {
		return []Finding{unchecked(Disks, fmt.Sprint("the disks of broker ", v.id), "", err)}
	}
	for _, d := range resp.Dirs {
		name := fmt.Sprintf("%s of broker %d", d.Dir, v.id)
		free := 100 * float64(d.UsableBytes) / float64(max(d.TotalBytes, 1))
		switch {
		case d.ErrorCode != 0:
			findings = append(findings, Finding{
				Disks, Problem, "the directory " + name + " has failed, and its replicas are offline",
				"The node's log has the cause. Mend or replace the disk, and restart the node.",
			})
		case d.TotalBytes <= 0:
			findings = append(findings, Finding{Disks, Skipped, "the free space in " + name + ", which it does not report", "Look with df on that machine."})
		case free < lowDiskPercent:
			f := Finding{
				Disks, Warning, fmt.Sprintf("%s is low on disk: %.1f%% is free, or %d MB", name, free, d.UsableBytes/1e6),
				"Writes fail while it is full. Add space, shorten retention.ms or retention.bytes, delete old records ('klamm topic trim --help'), or move replicas away; " +
					e.command("disk list %d --by-replica", v.id) + " shows what the replicas take.",
			}
			if free < fullDiskPercent {
				f.Status = Problem
			}
			findings = append(findings, f)
		}
	}
	return findings
}
