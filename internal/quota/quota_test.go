package quota

import (
	"math"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/klamm-io/klamm/internal/config"
	"github.com/klamm-io/klamm/internal/metadata"
)

const produce = metadata.ProducerByteRate

var (
	alice, app = metadata.QuotaName{Set: true, Name: "alice"}, metadata.QuotaName{Set: true, Name: "app"}
	anyone     = metadata.QuotaName{Set: true}
)

type fixed struct{ image metadata.Image }

func (f *fixed) Image() *metadata.Image                    { return &f.image }
func (f *fixed) Watch() (*metadata.Image, <-chan struct{}) { return &f.image, nil }

func limiterOf(quotas metadata.Quotas) *Limiter {
	return New(&fixed{metadata.Image{Quotas: quotas}}, config.QuotaSettings{Clients: config.QuotaWindow{Samples: 5, Sample: 2 * time.Second}}, nil)
}

func only(e metadata.QuotaEntity) *Limiter {
	return limiterOf(metadata.Quotas{}.With(e, metadata.QuotaValues{produce: 100}))
}

func TestPrecedenceAndSharing(t *testing.T) {
	weakestFirst := []metadata.QuotaEntity{
		{ClientID: anyone}, {ClientID: app},
		{User: anyone}, {User: anyone, ClientID: anyone}, {User: anyone, ClientID: app},
		{User: alice}, {User: alice, ClientID: anyone}, {User: alice, ClientID: app},
	}
	quotas := metadata.Quotas{}.With(weakestFirst[0], metadata.QuotaValues{metadata.ConsumerByteRate: 7})
	for i, e := range weakestFirst {
		values := quotas.Of(e)
		values[produce] = float64(i + 1)
		quotas = quotas.With(e, values)
		if c := limiterOf(quotas).Client("User:alice", "app"); c.rates[produce] != float64(i+1) || c.rates[metadata.ConsumerByteRate] != 7 {
			t.Errorf("with %+v, the rates are %v", e, c.rates)
		}
		l := only(e)
		c, otherID, otherUser := l.Client("User:alice", "app"), l.Client("User:alice", "other"), l.Client("User:bob", "app")
		c.Charge(produce, 1e6)
		if shares := otherID.Charge(produce, 1) > 0; shares == e.ClientID.Set {
			t.Errorf("with %+v, another client id shares: %t", e, shares)
		}
		if shares := otherUser.Charge(produce, 1) > 0; shares == e.User.Set {
			t.Errorf("with %+v, another user shares: %t", e, shares)
		}
	}
}

func TestTheWindowBoundsTheBurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := only(metadata.QuotaEntity{User: alice}).Client("User:alice", "")
		burst := func() (n int) {
			for c.Charge(produce, 1) == 0 {
				n++
			}
			return n + 1
		}
		first := burst()
		for range 30 {
			time.Sleep(time.Second)
			c.Charge(produce, 0)
		}
		saved := burst()
		time.Sleep(time.Minute)
		if afresh := burst(); first != 100 || saved != 1000 || afresh != 100 {
			t.Errorf("the bursts are %d at first, %d after saving and %d after an absence", first, saved, afresh)
		}
	})
}

func TestMintedIDsAreBoundedAndExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := only(metadata.QuotaEntity{ClientID: anyone})
		charge := func(id string, amount float64) time.Duration {
			c := l.Client("User:alice", id)
			return c.Charge(produce, amount)
		}
		charge("debtor", 1e5)
		var last time.Duration
		for i := range maxBuckets + 1000 {
			last = charge(strconv.Itoa(i), 1)
		}
		if n := l.buckets.len(); n != maxBuckets+1 || last == 0 {
			t.Errorf("there are %d buckets, and the last newcomer pauses for %s", n, last)
		}
		time.Sleep(time.Minute)
		if pause := charge("debtor", 1); pause == 0 || l.buckets.len() != 1 {
			t.Errorf("later there are %d buckets, and the debtor pauses for %s", l.buckets.len(), pause)
		}
	})
}

func TestADebtIsAnHoursWorthAtMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := only(metadata.QuotaEntity{User: alice}).Client("User:alice", "")
		for range 3 {
			c.Charge(produce, math.MaxFloat64)
		}
		began := time.Now()
		if debt := c.Debt(produce); debt != maxPause {
			t.Errorf("the debt takes %s", debt)
		}
		if c.Repay(t.Context(), produce); time.Since(began) != maxPause || c.Debt(produce) != 0 {
			t.Errorf("after %s, the debt takes %s", time.Since(began), c.Debt(produce))
		}
	})
}
