package cli

import (
	"io"
	"time"

	"github.com/schollz/progressbar/v3"
)

const (
	progressBarSteps     = 1000
	progressLineInterval = 2 * time.Second
)

// progress draws a bar on a terminal. Elsewhere, as in a log, it prints a
// plain line now and then. Failing to draw is no reason to stop a run.
type progress struct {
	out      io.Writer
	bar      *progressbar.ProgressBar // Nil unless out is a terminal.
	lastLine time.Time
}

func newProgress(out io.Writer) *progress {
	p := &progress{out: out, lastLine: time.Now()}
	if isTerminal(out) {
		// One step more than is ever reached: a full bar refuses to draw again.
		p.bar = progressbar.NewOptions(progressBarSteps+1,
			progressbar.OptionSetWriter(out),
			progressbar.OptionSetWidth(24),
			progressbar.OptionSetPredictTime(false),
			progressbar.OptionSetElapsedTime(false),
			progressbar.OptionShowDescriptionAtLineEnd())
	}
	return p
}

func (p *progress) show(fraction float64, text string) {
	if p.bar != nil {
		p.bar.Describe(text)
		_ = p.bar.Set(int(fraction * progressBarSteps))
	} else if time.Since(p.lastLine) >= progressLineInterval {
		notef(p.out, "%3.0f%% %s", fraction*100, text)
		p.lastLine = time.Now()
	}
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
