package overview

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// The plot's edges, in the units of the SVG's view box, which is 360 by 170.
const plotLeft, plotRight, plotTop, plotBottom = 52.0, 346.0, 10.0, 146.0

// unit is how a chart's values are written.
type unit struct {
	// suffixes are a thousandfold apart.
	suffixes []string
	// floor is the least top of an axis, so that an idle chart has a scale too.
	floor float64
}

var (
	countUnit = unit{[]string{"", "k", "M", "G", "T"}, 4}
	bytesUnit = unit{[]string{" B", " kB", " MB", " GB", " TB"}, 400}
)

func (u unit) scale(v float64) (factor float64, suffix string) {
	factor, i := 1, 0
	for ; v >= factor*1000 && i < len(u.suffixes)-1; i++ {
		factor *= 1000
	}
	return factor, u.suffixes[i]
}

func (u unit) format(v float64) string {
	factor, suffix := u.scale(v)
	precision := 10.0
	if v /= factor; v >= 100 {
		precision = 1
	} else if v < 1 {
		precision = 100
	}
	return strconv.FormatFloat(math.Round(v*precision)/precision, 'f', -1, 64) + suffix
}

// axis returns round values from zero to at least peak.
func (u unit) axis(peak float64) (ticks []float64) {
	peak = max(peak, u.floor)
	factor, _ := u.scale(peak)
	rough := peak / factor / 4
	power := math.Pow(10, math.Floor(math.Log10(rough)))
	step := 10 * power
	for _, multiple := range []float64{5, 2, 1} {
		if multiple*power >= rough {
			step = multiple * power
		}
	}
	for i := 0.0; len(ticks) == 0 || ticks[len(ticks)-1] < peak; i++ {
		ticks = append(ticks, i*step*factor)
	}
	return ticks
}

// point is a value at a time. One that is not known breaks the line.
type point struct {
	at    time.Time
	value float64
	known bool
}

type series struct {
	name, link string
	points     []point
}

// chart is all that the template needs to draw one and to say it in words.
type chart struct {
	ID, Title string
	// Headline is the latest value, and Summary the chart in a sentence.
	Headline, Summary string
	// Note says what is measured. Empty is shown on a chart without lines.
	Note, Empty    string
	XTicks, YTicks []tick
	Lines          []line
}

type tick struct {
	At    float64
	Label string
}

type line struct {
	Name, Link, Latest, Peak string
	// Path and Area are SVG path data. X and Y are the last point.
	Path, Area string
	X, Y       float64
}

// plot scales some series to a time axis that ends now and grows with their history.
func (c *chart) plot(u unit, now time.Time, all ...series) {
	var peak float64
	var age time.Duration
	for _, s := range all {
		for _, p := range s.points {
			if p.known {
				peak, age = max(peak, p.value), max(age, now.Sub(p.at))
			}
		}
	}
	span := historySpan
	for _, shorter := range []time.Duration{6 * time.Minute, 3 * time.Minute, time.Minute, 30 * time.Second} {
		if age <= shorter {
			span = shorter
		}
	}
	ticks := u.axis(peak)
	x := func(at time.Time) float64 {
		return tenths(plotRight - (plotRight-plotLeft)*min(now.Sub(at).Seconds()/span.Seconds(), 1))
	}
	y := func(v float64) float64 { return tenths(plotBottom - (plotBottom-plotTop)*v/ticks[len(ticks)-1]) }
	for _, v := range ticks {
		c.YTicks = append(c.YTicks, tick{y(v), u.format(v)})
	}
	for thirds := range 4 {
		ago := span * time.Duration(thirds) / 3
		c.XTicks = append(c.XTicks, tick{x(now.Add(-ago)), agoLabel(ago)})
	}
	var sentences []string
	for _, s := range all {
		if l, ok := draw(s, u, x, y); ok {
			c.Lines = append(c.Lines, l)
			sentences = append(sentences, fmt.Sprintf("%s: latest %s, peak %s.", l.Name, l.Latest, l.Peak))
		}
	}
	if c.Summary = strings.Join(sentences, " "); len(c.Lines) == 0 {
		c.Summary = c.Empty
	}
}

func draw(s series, u unit, x func(time.Time) float64, y func(float64) float64) (l line, drawn bool) {
	l = line{Name: s.name, Link: s.link}
	var path, area strings.Builder
	var peak float64
	for i, p := range s.points {
		if !p.known {
			continue
		}
		l.X, l.Y, l.Latest, peak, drawn = x(p.at), y(p.value), u.format(p.value), max(peak, p.value), true
		if i == 0 || !s.points[i-1].known {
			fmt.Fprintf(&path, "M%g %g", l.X, l.Y)
			fmt.Fprintf(&area, "M%g %g", l.X, plotBottom)
		}
		fmt.Fprintf(&path, "L%g %g", l.X, l.Y)
		fmt.Fprintf(&area, "L%g %g", l.X, l.Y)
		if i == len(s.points)-1 || !s.points[i+1].known {
			fmt.Fprintf(&area, "V%gZ", plotBottom)
		}
	}
	l.Path, l.Area, l.Peak = path.String(), area.String(), u.format(peak)
	return l, drawn
}

func tenths(v float64) float64 { return math.Round(v*10) / 10 }

func agoLabel(ago time.Duration) string {
	switch {
	case ago == 0:
		return "now"
	case ago%time.Minute == 0:
		return fmt.Sprintf("−%d min", ago/time.Minute)
	}
	return fmt.Sprintf("−%d s", ago/time.Second)
}
