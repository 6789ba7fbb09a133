package storage

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// trash removes files and directories after file.delete.delay.ms. What is left
// at a stop has the deleted suffix, by which the next start finds it.
type trash struct {
	dir *Dir

	mu      sync.Mutex
	waiting map[string]*time.Timer
	stopped bool
}

func (t *trash) add(path string, delay time.Duration) {
	if t.dir.isShortOfSpace() {
		delay = 0
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.stopped && t.waiting[path] == nil {
		t.waiting[path] = time.AfterFunc(delay, func() { t.remove(path) })
	}
}

func (t *trash) remove(path string) {
	t.mu.Lock()
	delete(t.waiting, path)
	t.mu.Unlock()
	t.dir.upkeep.submit(func() {
		if err := t.dir.fs.RemoveAll(path); err != nil {
			t.dir.logger.Warn("could not remove deleted data", "err", err)
		}
	})
}

// empty cuts every delay short, to win space back.
func (t *trash) empty() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, path := range slices.Sorted(maps.Keys(t.waiting)) {
		t.waiting[path].Reset(0)
	}
}

func (t *trash) stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stopped = true
	for _, timer := range t.waiting {
		timer.Stop()
	}
}
