//go:build integration

package soak

import (
	"context"
	"math/rand/v2"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// startVisitors has each node scraped, browsed, and called by clients that do not stay.
// A node that is away fails them, so only successes count.
func (l *load) startVisitors() {
	for _, n := range l.cluster {
		l.writers.every(2*time.Second, func(context.Context) { l.scrape(n) })
		l.writers.every(2*beat, func(ctx context.Context) { l.visit(ctx, n) })
		l.writers.every(5*time.Second, func(context.Context) {
			_, overview := n.get("/")
			if _, topics := n.get("/topics"); overview == nil && topics == nil {
				l.count(pagesServed)
			}
		})
	}
}

func (l *load) scrape(n *node) {
	m, err := n.metrics("go_memstats_next_gc_bytes", "go_gc_gogc_percent", "process_resident_memory_bytes", "go_goroutines", "process_open_fds")
	if err != nil {
		return
	}
	const mib = 1 << 20
	s := sample{node: n.id, at: time.Since(l.began)}
	// The collector's goal is what its last run found alive, and the percentage on top.
	s.values[liveHeap] = m[0] / (1 + m[1]/100) / mib
	s.values[resident], s.values[goroutines], s.values[openFiles] = m[2]/mib, m[3], m[4]
	l.with(func(h *history) { h.samples = append(h.samples, s) })
	l.count(scrapes)
}

// visit makes one request, and now and then hangs up in the middle of a second.
func (l *load) visit(ctx context.Context, n *node) {
	conn, err := (&net.Dialer{Timeout: outage}).DialContext(ctx, "tcp", n.broker)
	if err != nil {
		return
	}
	defer func() { _ = conn.Close() }()
	frame := kmsg.NewRequestFormatter(kmsg.FormatterClientID(l.name("visitor-"))).AppendRequest(nil, kmsg.NewPtrApiVersionsRequest(), 1)
	if err := conn.SetDeadline(time.Now().Add(outage)); err != nil {
		return
	}
	if rand.N(20) == 0 {
		frame = append(frame, frame[:len(frame)/2]...)
	}
	if _, err := conn.Write(frame); err != nil {
		return
	}
	if _, err := conn.Read(make([]byte, 4096)); err == nil {
		l.count(visits)
	}
}
