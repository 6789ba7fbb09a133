// Package overview has the console's first page: health, brokers, the quorum, and charts.
//
// Nothing is measured in the background, so a node that nobody looks at does no work for
// it. Each view of the page is one survey through the viewer's own client, and adds a
// sample to a history that only that viewer sees. The page's script repeats the view
// while it is visible, less often the longer a survey takes.
package overview

import (
	"embed"
	"fmt"
	"net"
	"time"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/console/web"
)

const (
	minRefresh, maxRefresh = 3 * time.Second, 30 * time.Second
	// firstRefresh brings the second sample, which the first rate needs.
	firstRefresh = time.Second
	// restFactor is how many times as long as a survey took the page waits before the next.
	restFactor      = 10
	maxTroubledRows = 20
	chartedGroups   = 5
)

//go:embed templates assets
var files embed.FS

var page = web.NewPage[view](files, "templates/overview.html")

// Routes adds the page at the root.
func Routes(site *web.Site) {
	site.Asset(files, "assets/overview.css")
	site.Asset(files, "assets/overview.js")
	past := &histories{byViewer: map[viewer]*history{}}
	site.Get("/", func(r *web.Request) error { return show(r, past) })
}

type view struct {
	ClusterID string
	Problems  []string
	// Severe is set if a problem keeps clients from reading or writing.
	Severe bool
	// Limited is set for a user who lacks DESCRIBE on the cluster.
	Limited bool
	// MinISRUnknown is set if some topics' minimums could not be read.
	MinISRUnknown bool
	Counts        admin.PartitionCounts
	// InternalTopics are among Counts.Topics, and UserTopics the rest.
	UserTopics, InternalTopics int
	Troubled                   []admin.Troubled
	MoreTroubled               int
	Brokers                    []brokerRow
	BrokersUp                  int
	Quorum                     *admin.Quorum
	Charts                     []chart
	RefreshMillis              int64
}

type brokerRow struct {
	admin.Registration
	Up                bool
	Leaders, Replicas int
	// Bytes is nil unless the broker has described its directories.
	Bytes *int64
	Disks []disk
}

type disk struct {
	Path        string
	Failed      bool
	UsedPercent int
	// FreeBytes is negative if the volume's size is unknown.
	FreeBytes int64
}

func show(r *web.Request, past *histories) error {
	began := time.Now()
	control, err := r.NewClient()
	if err != nil {
		return err
	}
	s, err := takeSurvey(r.Context(), r.Client, control)
	if err != nil {
		return fmt.Errorf("asking a broker about the cluster: %w", err)
	}
	if err := r.Context().Err(); err != nil {
		return err
	}
	host, _, _ := net.SplitHostPort(r.RemoteAddr) // The server has written it.
	samples := past.add(viewer{r.User, host}, s.reading())
	v := s.view()
	v.Charts = s.charts(samples)
	refresh := minRefresh
	if len(samples) == 1 {
		refresh = firstRefresh
	}
	v.RefreshMillis = min(max(refresh, restFactor*time.Since(began)), maxRefresh).Milliseconds()
	return page.Render(r, "Overview", v)
}

func (s *survey) view() view {
	counts, shown := s.health.Counts, min(len(s.health.Troubled), maxTroubledRows)
	v := view{
		ClusterID: s.roster.ClusterID, Problems: s.problems(), Limited: s.denied(), MinISRUnknown: s.healthErr != nil,
		Severe: counts.Offline+counts.UnderMinISR > 0 || s.quorum == nil && !s.denied(),
		Counts: counts, UserTopics: len(s.userTopics()), Quorum: s.quorum,
		Troubled: s.health.Troubled[:shown], MoreTroubled: len(s.health.Troubled) - shown,
	}
	v.InternalTopics = counts.Topics - v.UserTopics
	for _, b := range s.brokers {
		row := brokerRow{Registration: b.Registration, Up: b.answers(), Leaders: s.health.Leaders[b.ID], Replicas: s.health.Replicas[b.ID]}
		if b.dirs != nil {
			row.Bytes = new(b.dirs.Size())
		}
		for _, d := range b.dirs.Sorted() {
			row.Disks = append(row.Disks, disk{d.Dir, d.Err != nil, usedPercent(d), d.UsableBytes})
		}
		if v.Brokers = append(v.Brokers, row); row.Up {
			v.BrokersUp++
		}
	}
	return v
}

func (s *survey) charts(samples []sample) []chart {
	const measuring = "Measuring: a rate needs two looks."
	now := samples[len(samples)-1].at
	records := chart{ID: "records", Title: "Records in", Empty: measuring, Note: "Per second, from the offsets of the topics that you may describe."}
	records.plot(countUnit, now, series{name: "Records per second", points: ratePoints(samples, func(s sample) rate { return s.records })})
	bytes := chart{ID: "bytes", Title: "Bytes in", Empty: measuring, Note: "Per second, as the leaders' logs grow. A log that shrinks counts as none."}
	if s.denied() {
		bytes.Empty = "This needs DESCRIBE on the cluster."
		bytes.plot(bytesUnit, now)
	} else {
		bytes.plot(bytesUnit, now, series{name: "Bytes per second", points: ratePoints(samples, func(s sample) rate { return s.bytes })})
	}
	for _, c := range []*chart{&records, &bytes} {
		if len(c.Lines) > 0 {
			c.Headline = c.Lines[0].Latest + "/s"
		}
	}
	return []chart{records, bytes, s.lagChart(samples, now)}
}

// lagChart names only groups of this survey, so none that the viewer has lost the right to see.
func (s *survey) lagChart(samples []sample, now time.Time) chart {
	c := chart{ID: "lag", Title: "Group lag", Empty: "No group has committed an offset.", Note: "Records not yet committed, of the groups furthest behind."}
	if s.groups > maxLagGroups {
		c.Note += fmt.Sprintf(" Only the first %s of %s groups are measured.", web.Count(maxLagGroups), web.Count(int64(s.groups)))
	}
	if s.lagErr != nil {
		c.Empty = "No lag is known."
		c.Note += " Some are missing: " + admin.BriefCause(s.lagErr) + "."
	}
	var lines []series
	for _, group := range furthestBehind(s.lags, chartedGroups) {
		lines = append(lines, series{name: admin.Visible(group), link: web.Path("groups", group), points: lagPoints(samples, group)})
	}
	c.plot(countUnit, now, lines...)
	if len(s.lags) > 0 {
		var total float64
		for _, lag := range s.lags {
			total += float64(lag)
		}
		c.Headline = countUnit.format(total) + " in all"
	}
	return c
}
