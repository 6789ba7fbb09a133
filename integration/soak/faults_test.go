//go:build integration

package soak

import (
	"syscall"
	"testing"
	"time"
)

const (
	turn = 30 * time.Second
	// outage outlasts a broker's session, so the others take over.
	outage = 4 * time.Second
)

// What the faults count.
const (
	kills             = "kills"
	cleanStops        = "clean stops"
	controllersDowned = "of those, active controllers"
	leadersDowned     = "of those, partition leaders"
	freezes           = "freezes of node 3"
)

var faults = []string{kills, cleanStops, controllersDowned, leadersDowned, freezes}

// disturb takes nodes 1 and 2 down in turn until the run is over. One node is away at a
// time, and only from a healthy cluster, so nothing excuses a loss.
func (c cluster) disturb(t *testing.T, j *journal, run time.Duration) {
	sleepUntil := func(at time.Duration) { time.Sleep(at - time.Since(j.began)) }
	var victim *node
	for i := 0; time.Duration(i+1)*turn <= run; i++ {
		began := time.Duration(i) * turn
		if time.Since(j.began) > began+turn/2 {
			continue // The last repair was slow.
		}
		sleepUntil(began + turn/6)
		// Only a freeze takes the survivor's roles away. Else it would stay the controller for good.
		if c.awaitHealth(t).controller == survivor || i%3 == 1 {
			t.Logf("%4.0f s: freezing node %d", time.Since(j.began).Seconds(), survivor)
			c[survivor-1].signal(t, syscall.SIGSTOP)
			time.Sleep(outage)
			c[survivor-1].signal(t, syscall.SIGCONT)
			j.count(freezes)
		}

		sleepUntil(began + 2*turn/3)
		r := c.awaitHealth(t)
		if victim == c[0] || victim == nil && r.controller == 2 {
			victim = c[1]
		} else {
			victim = c[0]
		}
		signal, kind := syscall.SIGKILL, kills
		if i%3 == 2 {
			signal, kind = syscall.SIGTERM, cleanStops
		}
		t.Logf("%4.0f s: node %d %s, with node %d as controller", time.Since(j.began).Seconds(), victim.id, signal, r.controller)
		victim.end(t, signal)
		j.count(kind)
		if r.controller == victim.id {
			j.count(controllersDowned)
		}
		if r.leads[victim.id] {
			j.count(leadersDowned)
		}
		time.Sleep(outage)
		victim.start(t)
	}
	sleepUntil(run)
}
