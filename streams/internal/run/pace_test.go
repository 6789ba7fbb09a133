package run

import (
	"testing"
	"time"
)

func TestPaceFitsCommitsIntoTheTimeOut(t *testing.T) {
	const ceiling, timeout = 16 << 20, 10 * time.Second
	p := newPace(ceiling, timeout)
	commits := func(n int, perByte time.Duration) (late int) {
		for range n {
			dirty := p.dirtyLimit + 100
			took := time.Duration(dirty) * perByte
			if p.committed(dirty, took); took > timeout {
				late++
			}
		}
		return late
	}
	if commits(5, 0); p.dirtyLimit != ceiling || p.singly.Load() {
		t.Fatalf("quick commits left a limit of %d", p.dirtyLimit)
	}
	if late := commits(50, time.Millisecond); late != 1 || !p.singly.Load() {
		t.Fatalf("%d slow commits were late, want only the first", late)
	}
	if commits(20, 0); p.dirtyLimit != ceiling {
		t.Fatalf("the limit came back only to %d", p.dirtyLimit)
	}
}

func TestPaceGivesUpStridesAfterASlowOne(t *testing.T) {
	p := newPace(1, 10*time.Second)
	if p.ran(time.Second); p.singly.Load() {
		t.Fatal("gave up after a stride that was in time")
	}
	if p.ran(5 * time.Second); !p.singly.Load() {
		t.Fatal("went on after a stride of half the time-out")
	}
}
