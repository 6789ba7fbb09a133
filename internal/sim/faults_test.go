package sim_test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/sim"
)

var (
	seeds     = flag.Uint64("seeds", 0, "how many seeds to simulate; 0 leaves it to each scenario")
	firstSeed = flag.Uint64("first-seed", 1, "the first seed to simulate")
)

func drawFault(rng *rand.Rand) fault {
	f := fault{
		kind: pick(rng, cutPower, cutPower, cutPower, cutPower, kill, kill, failSync, failSync, fillDisk, stop),
		// The low counts land in the start, and so in recovery from the last fault.
		after: 1 + rng.IntN(pick(rng, 30, 150, 500)),
		then:  pick(rng, cutPower, kill, stop, cutStop),
	}
	switch f.kind {
	case failSync:
		f.after, f.linger = 1+f.after/3, time.Duration(rng.IntN(200))*time.Millisecond
	case fillDisk:
		f.room, f.linger = rng.Int64N(3000), time.Duration(rng.IntN(800))*time.Millisecond
	default:
	}
	return f
}

func TestPromisesHoldUnderFaults(t *testing.T) {
	const lives = 14
	var acked, duringStart int
	met := map[faultKind]int{}
	count := cmp.Or(*seeds, 36)
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			s := scenario{seed: seed}
			for rng := s.rng(0); len(s.faults) < lives; {
				s.faults = append(s.faults, drawFault(rng))
			}
			o := s.mustHold(t)
			if o.acked() == 0 {
				t.Errorf("seed %d: no record was acknowledged", seed)
			}
			acked += o.acked()
			for kind, n := range o.faults {
				met[kind] += n
			}
			for _, early := range o.duringStart {
				if early {
					duringStart++
				}
			}
		})
	}
	t.Logf("%d seeds, %d acknowledged records, faults %v, %d of them during a start", count, acked, met, duringStart)
}

// A process that dies or fails leaves names and bytes that only seem durable,
// so each of these faults is followed by real work and then a power cut.
func TestFirstStartSurvivesAFaultAtEveryOperation(t *testing.T) {
	for _, kind := range []faultKind{cutPower, kill, failSync} {
		for after, early := 1, true; early; after++ {
			early = false
			t.Run(fmt.Sprint(kind, " at ", after), func(t *testing.T) {
				// The disk's dice decide whether a power cut takes what was not synced.
				for seed := range uint64(3) {
					early = scenario{seed: seed + uint64(after), faults: []fault{
						{kind: kind, after: after, then: kill},
						{kind: cutPower, after: 70, then: cutPower},
					}}.mustHold(t).duringStart[0] || early
				}
			})
		}
	}
}

func TestCheckerCatchesLossWithoutSyncs(t *testing.T) {
	const attempts = 20
	for seed := range uint64(attempts) {
		o := scenario{
			seed: seed, overrides: []config.Override{{Key: "klamm.durability", Value: "replicated"}},
			faults: slices.Repeat([]fault{{kind: cutPower, after: 200, then: cutPower}}, 3),
		}.run(t)
		// The loss must be of a record that an audit looked for.
		if i := slices.IndexFunc(o.violations, func(v sim.Violation) bool {
			return v.Promise == sim.NothingLost && strings.Contains(v.Detail, "is gone from")
		}); i >= 0 {
			t.Logf("seed %d: %s", seed, o.violations[i])
			return
		}
	}
	t.Errorf("%d runs with power cuts and no syncs lost no acknowledged record", attempts)
}
