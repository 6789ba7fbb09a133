package delivery

import "time"

// maxLetters bounds the dead letters of one attempt.
const maxLetters = 500

// startLetters sends the dead letters that are due, one attempt at a time so that they keep their order.
func (p *Partition) startLetters(now time.Duration) {
	w, settings := p.window, p.settings
	if _, _, due := w.Counts(); due == 0 || p.sending {
		return
	}
	if now < p.letters.at {
		p.wakeAt(p.letters.at, now)
		return
	}
	letters, wanted := w.Letters(maxLetters), settings.DeadLetterTopic != ""
	p.sending = true
	p.tasks.Go(func() {
		var err error
		if wanted {
			err = p.cfg.Letters.Send(p.ctx, p.cfg.Key.Group, settings, p.cfg.Log, letters)
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		p.sending = false
		switch {
		case w != p.window:
		case err == nil:
			w.Archive(letters, wanted)
			p.letters = retry{}
		case p.letters.failed(p.now()):
			p.cfg.Logger.Warn("cannot write dead letters; their records stay unsettled until it succeeds", "to", settings.DeadLetterTopic, "error", err)
		}
		p.advance(p.now())
	})
}
