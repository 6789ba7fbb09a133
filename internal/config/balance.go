package config

import "time"

// BalanceSettings tune how the controller moves replicas.
type BalanceSettings struct {
	// Auto has the controller begin jobs unasked, looking at every Interval.
	Auto                bool
	Interval, DeadAfter time.Duration
	// Tolerance is a share of the mean load.
	Tolerance      float64
	ToleratedBytes int64
	MaxMoves       int
	// ReservePercent of a disk is never planned for.
	ReservePercent int64
	// Throttle is in bytes a second.
	Throttle int64
}

func balanceArea() area {
	return area{title: "Balancing", status: StatusHonoured, keys: []key{
		stringKey("klamm.balance", "off", "With auto, the controller evens the brokers and rebuilds the replicas of dead ones unasked.").
			oneOf("off", "auto").dynamic(clusterOnly),
		longKey("klamm.balance.interval.ms", "60000", "How often auto looks at the cluster. It evens the brokers once two looks in a row find them uneven.").
			atLeast(100).dynamic(clusterOnly),
		longKey("klamm.balance.dead.after.ms", "1800000", "How long a broker must be down before auto rebuilds its replicas elsewhere.").
			atLeast(1000).dynamic(clusterOnly),
		intKey("klamm.balance.tolerance.percent", "10", "By how much of the mean two brokers may differ in bytes, replicas or leaders. A plan aims at half of this.").
			between(1, 100).dynamic(clusterOnly),
		longKey("klamm.balance.tolerance.bytes", "67108864", "A difference in bytes that is always tolerated.").atLeast(0).dynamic(clusterOnly),
		intKey("klamm.balance.reserve.percent", "5", "The share of a broker's disks that a plan leaves free.").between(0, 99).dynamic(anyScope),
		intKey("klamm.balance.max.moves", "16", "How many partitions are copied at a time.").between(1, 1000).dynamic(clusterOnly),
		longKey("klamm.balance.max.bytes.per.second", "104857600", "What a broker sends, and what it fetches, for a job that has no --throttle. It must exceed the rate of writes to the partitions being copied.").
			atLeast(1000).dynamic(anyScope),
	}}
}

func newBalanceSettings(r reader) BalanceSettings {
	return BalanceSettings{
		Auto:           r("klamm.balance") == "auto",
		Interval:       r.millis("klamm.balance.interval.ms"),
		DeadAfter:      r.millis("klamm.balance.dead.after.ms"),
		Tolerance:      float64(r.int("klamm.balance.tolerance.percent")) / 100,
		ToleratedBytes: r.int64("klamm.balance.tolerance.bytes"),
		MaxMoves:       r.int("klamm.balance.max.moves"),
		ReservePercent: r.int64("klamm.balance.reserve.percent"),
		Throttle:       r.int64("klamm.balance.max.bytes.per.second"),
	}
}
