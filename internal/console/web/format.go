package web

import (
	"fmt"
	"html/template"
	"math"
	"reflect"
	"strconv"
	"time"

	"github.com/klamm-io/klamm/internal/admin"
)

var formats = template.FuncMap{
	"path":     Path,
	"bytes":    func(n reflect.Value) string { return admin.Bytes(whole(n)) },
	"count":    func(n reflect.Value) string { return Count(whole(n)) },
	"counted":  func(n reflect.Value, noun string) string { return Counted(whole(n), noun) },
	"duration": Duration,
	"visible":  admin.Visible,
	"when":     func(t time.Time) template.HTML { return timeElement(t, t.UTC().Format(timeLayout)) },
	"ago": func(t time.Time) template.HTML {
		if since := time.Since(t); since > -time.Second {
			return timeElement(t, Duration(max(since, 0))+" ago")
		}
		return timeElement(t, "in "+Duration(time.Until(t)))
	},
}

const timeLayout = "2006-01-02 15:04:05.000 MST"

// whole panics at what is no number, which a template reports as its error.
func whole(n reflect.Value) int64 {
	switch n = reflect.Indirect(n); {
	case n.CanFloat():
		return int64(math.Round(n.Float()))
	case n.CanUint():
		return int64(min(n.Uint(), math.MaxInt64))
	}
	return n.Int()
}

func timeElement(t time.Time, text string) template.HTML {
	if t.IsZero() {
		return "–"
	}
	return template.HTML(fmt.Sprintf(`<time datetime="%s" title="%s">%s</time>`, t.UTC().Format(time.RFC3339), t.UTC().Format(timeLayout), text))
}

// Count groups digits, as in 1,500,000.
func Count(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Counted gives a count with its noun, whose plural must end in an added s.
func Counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(n) + " " + noun
}

// Duration gives a span in one unit, as in 3 min.
func Duration(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d > 0 && d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < 2*time.Minute:
		return fmt.Sprintf("%d s", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%d min", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%d h", d/time.Hour)
	}
	return Counted(int64(d/day), "day")
}
