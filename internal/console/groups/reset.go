package groups

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/console/web"
)

// maxMoves keeps a preview, which shows every partition, to what a browser can draw and send back.
const maxMoves = 10_000

var resetPage = web.NewPage[resetView](files, "templates/reset.html", "templates/parts.html")

type resetView struct {
	Section section
	Group   string
	// Topics are those that the group reads.
	Topics []string
	// Live is why the reset cannot be applied now.
	Live error

	// Moves is empty until a preview has been asked for. Plan carries them to the POST.
	Moves []moveRow
	Plan  string
	// LeftOut counts the partitions that have no offset to shift.
	LeftOut int
	// Back and Forward count the offsets that the group will pass again, and never.
	Back, Forward, NewLag int64
}

type moveRow struct {
	admin.OffsetMove
	OldLag *int64
}

func (s section) previewReset(r *web.Request) error {
	c := admin.New(r.Client, admin.Options{})
	g, err := s.findOwn(r, c)
	if err != nil {
		return err
	}
	described, _ := c.MeasureLag(r.Context(), []admin.GroupView{g}) // A plan fails by itself on the ends that it needs.
	if err := described[0].Err; err != nil {
		return err
	}
	view := resetView{Section: s, Group: g.Group, Live: s.refuseLive(g, "reset")}
	lags := map[admin.TopicPartition]*int64{}
	for _, p := range described[0].Partitions {
		view.Topics = append(view.Topics, p.Topic)
		lags[admin.TopicPartition{Topic: p.Topic, Partition: p.Partition}] = p.Lag
	}
	view.Topics = slices.Compact(view.Topics)

	const title = "Reset offsets"
	if r.FormValue("to") == "" {
		return resetPage.Render(r, title, view)
	}
	moves, leftOut, err := s.plan(r, c, g.Group)
	if err != nil {
		return resetPage.Refuse(r, title, view, err)
	}
	view.Plan, view.LeftOut = encodePlan(moves), leftOut
	for _, m := range moves {
		view.Moves = append(view.Moves, moveRow{m, lags[admin.TopicPartition{Topic: m.Topic, Partition: m.Partition}]})
		view.NewLag += m.Lag
		if m.Old != nil {
			view.Back += max(*m.Old-m.New, 0)
			view.Forward += max(m.New-*m.Old, 0)
		}
	}
	return resetPage.Render(r, title, view)
}

func (s section) plan(r *web.Request, c *admin.Cluster, group string) (moves []admin.OffsetMove, leftOut int, _ error) {
	reset, err := parseReset(r.Form)
	if err != nil {
		return nil, 0, err
	}
	reset.Group, reset.Queue = group, s.Queues
	moves, leftOut, err = c.PlanReset(r.Context(), reset)
	_, noOffsets := errors.AsType[admin.NoOffsetsError](err)
	_, noTopic := errors.AsType[admin.MissingTopicError](err)
	switch {
	case noOffsets, noTopic:
		return nil, 0, web.Invalid("There is nothing to reset: %w.", err)
	case len(moves) > maxMoves:
		return nil, 0, web.Invalid("The console resets at most %s partitions at once. Choose one topic, or use 'klamm %s reset'.", web.Count(maxMoves), s.Noun)
	}
	return moves, leftOut, err
}

// applyReset stores the offsets that were previewed, whatever has been written since.
func (s section) applyReset(r *web.Request) error {
	moves, err := decodePlan(r.PostForm.Get("plan"))
	if err != nil {
		return err
	}
	c := admin.New(r.Client, admin.Options{})
	g, err := s.findOwn(r, c)
	if err != nil {
		return err
	}
	if err := s.refuseLive(g, "reset"); err != nil {
		return err
	}
	if err := s.checkPlan(r, c, g.Group, moves); err != nil {
		return err
	}
	if err := c.ApplyReset(r.Context(), g.Group, s.Queues, moves); err != nil {
		return resetError(err, g.Group)
	}
	return r.Redirect(web.Path(s.Path, g.Group), fmt.Sprintf("Reset the offsets of %s.", web.Counted(int64(len(moves)), "partition")))
}

// checkPlan fails if the topics or the offsets are not as they were in the preview.
func (s section) checkPlan(r *web.Request, c *admin.Cluster, group string, moves []admin.OffsetMove) error {
	topics := map[string]bool{}
	for _, m := range moves {
		topics[m.Topic] = true
	}
	// A commit would wait for a topic or partition that is gone or hidden to appear.
	details, err := c.Topics(r.Context(), slices.Collect(maps.Keys(topics))...)
	if _, gone := errors.AsType[admin.MissingTopicError](err); gone {
		return web.Invalid("Nothing was reset: %w.", err)
	}
	if err != nil {
		return web.Needs(err, "READ on each of the topics")
	}
	current, err := c.CurrentOffsets(r.Context(), group, s.Queues)
	if err != nil {
		return err
	}
	for _, m := range moves {
		tp := admin.TopicPartition{Topic: m.Topic, Partition: m.Partition}
		if err := admin.CheckPartition(tp, len(details[m.Topic].Partitions)); err != nil {
			return web.Invalid("Nothing was reset: %w. Preview it again.", err)
		}
		// One that is at its new offset already is the work of this same form, sent twice.
		if at, has := current[tp]; has && at != m.New && (m.Old == nil || at != *m.Old) {
			return web.Invalid("Nothing was reset, since the %s has moved to offset %d of %s after the preview. Preview it again.", s.Noun, at, tp)
		}
	}
	return nil
}

// resetError names the missing right. A broker judges each topic by itself, and moves those that are allowed.
func resetError(err error, group string) error {
	if errors.Is(err, kerr.TopicAuthorizationFailed) {
		return web.Needs(err, "READ on each of the topics. Those on which you have it were reset")
	}
	return web.Needs(err, "READ on the group %s", group)
}
