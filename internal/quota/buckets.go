package quota

import (
	"hash/maphash"
	"maps"
	"sync"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
)

const (
	// maxBuckets bounds the buckets that come from defaults, whose names callers choose.
	maxBuckets = 100_000
	// sweepInterval is how often expired buckets are looked for, while there are charges.
	sweepInterval = 10 * time.Second
	// maxPause bounds a pause, and a debt to what is paid off in that time.
	maxPause = time.Hour
	// maxRate is as good as no limit, and keeps the arithmetic finite.
	maxRate = 1e19
	// clientCredit is the samples that a client starts with. A whole one would put a run of ten a tenth over.
	clientCredit = 0.5
)

// terms are a bucket's rate a second, its first balance, and the seconds for which it can save.
type terms struct{ rate, start, window float64 }

func newTerms(rate float64, w config.QuotaWindow, startSamples float64) terms {
	rate = min(rate, maxRate)
	return terms{rate: rate, start: rate * w.Sample.Seconds() * startSamples, window: float64(w.Samples) * w.Sample.Seconds()}
}

// cost is one charge.
type cost struct {
	amount float64
	// reserve is the balance at which the pause ends.
	reserve float64
	// A refusable cost is not charged while the balance is below upfront.
	refusable bool
	upfront   float64
}

type bucket struct {
	terms
	balance float64
	at      time.Time
}

func (b *bucket) expired(now time.Time) bool {
	return now.Sub(b.at).Seconds() >= b.window+max(-b.balance, 0)/b.rate
}

func (b *bucket) charge(now time.Time, t terms, c cost) (pause time.Duration, admitted bool) {
	if b.terms != t || b.expired(now) {
		*b = bucket{terms: t, balance: t.start, at: now}
	}
	b.balance, b.at = min(b.balance+now.Sub(b.at).Seconds()*b.rate, b.rate*b.window), now
	if admitted = !c.refusable || b.balance >= c.upfront; admitted {
		b.balance = max(b.balance-c.amount, -b.rate*maxPause.Seconds())
	}
	seconds := min(max(c.reserve-b.balance, 0)/b.rate, maxPause.Seconds())
	// The protocol counts milliseconds. A smaller debt is carried over, unless it has caused a refusal.
	if pause = time.Duration(seconds * float64(time.Second)).Truncate(time.Millisecond); !admitted {
		pause += time.Millisecond
	}
	return pause, admitted
}

// account names a bucket by its owner, and says which entity's quota fills it.
type account struct {
	kind              metadata.QuotaKind
	owner, configured metadata.QuotaEntity
}

type buckets struct {
	// The seed is secret, so nobody can pick a name that falls into another's bucket.
	seed maphash.Seed

	mu      sync.Mutex
	byHash  map[uint64]*bucket
	sweptAt time.Time
}

func newBuckets() *buckets {
	return &buckets{seed: maphash.MakeSeed(), byHash: map[uint64]*bucket{}}
}

func (bs *buckets) len() int {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	return len(bs.byHash)
}

// find needs bs.mu. The bucket is nil if there is none yet.
func (bs *buckets) find(a account) (uint64, *bucket) {
	hash := maphash.Comparable(bs.seed, a)
	b := bs.byHash[hash]
	if b == nil && len(bs.byHash) >= maxBuckets {
		a.owner = a.configured
		hash = maphash.Comparable(bs.seed, a)
		b = bs.byHash[hash]
	}
	return hash, b
}

// debt returns how long an account needs to pay off what it owes.
func (bs *buckets) debt(a account, t terms) time.Duration {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	_, b := bs.find(a)
	if b == nil || b.terms != t {
		return 0
	}
	seconds := max(-b.balance/b.rate-time.Since(b.at).Seconds(), 0)
	return time.Duration(seconds * float64(time.Second)).Truncate(time.Millisecond)
}

func (bs *buckets) charge(a account, t terms, c cost) (pause time.Duration, admitted bool) {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	now := time.Now()
	if now.Sub(bs.sweptAt) >= sweepInterval {
		bs.sweptAt = now
		maps.DeleteFunc(bs.byHash, func(_ uint64, b *bucket) bool { return b.expired(now) })
	}
	hash, b := bs.find(a)
	if b == nil {
		b = new(bucket)
		bs.byHash[hash] = b
	}
	return b.charge(now, t, c)
}
