package config

import (
	"math"
	"strings"
	"time"
)

// NoConnectionLimit is the value of a limit on connections that is not set.
const NoConnectionLimit = math.MaxInt32

// QuotaSettings tune how quotas are enforced. The quotas themselves are in the metadata.
type QuotaSettings struct {
	Clients, Mutations QuotaWindow
	// ConnectionRate is the node's new connections a second.
	ConnectionRate int
	// Listeners has every listener, by name.
	Listeners map[string]ListenerLimits
}

// QuotaWindow is the time over which a rate is held.
type QuotaWindow struct {
	Samples int
	Sample  time.Duration
}

// ListenerLimits hold for one listener, besides those of the node.
type ListenerLimits struct{ MaxConnections, ConnectionRate int }

func quotaAreas() []area {
	return []area{{title: "Quotas", status: StatusHonoured, keys: []key{
		intKey("max.connection.creation.rate", maxInt, "New connections a second; further ones wait. Controller listeners are exempt, and so is an inter-broker listener that is not the only one.").
			atLeast(0).dynamic(anyScope).byListener(),
		intKey("quota.window.num", "11", "How many samples of its quota a client can save up for a burst.").atLeast(1),
		intKey("quota.window.size.seconds", "1", "Length of a sample. A client starts with half a sample of credit.").atLeast(1),
		intKey("controller.quota.window.num", "11", "How many samples of controller_mutation_rate make up a burst.").atLeast(1),
		intKey("controller.quota.window.size.seconds", "1", "Length of a sample of controller_mutation_rate.").atLeast(1),
	}}}
}

func (ls layers) newQuotaSettings(listeners []Listener) QuotaSettings {
	r := ls.brokerReader()
	q := QuotaSettings{
		Clients:        QuotaWindow{r.int("quota.window.num"), r.seconds("quota.window.size.seconds")},
		Mutations:      QuotaWindow{r.int("controller.quota.window.num"), r.seconds("controller.quota.window.size.seconds")},
		ConnectionRate: r.int("max.connection.creation.rate"),
		Listeners:      map[string]ListenerLimits{},
	}
	for _, l := range listeners {
		// The node's value is a limit of its own, with other exemptions, so a listener does not inherit it.
		own := reader(func(name string) string {
			value, _ := ls.lookup(&key{name: listenerPrefix + strings.ToLower(l.Name) + "." + name, def: maxInt})
			return value
		})
		q.Listeners[l.Name] = ListenerLimits{own.int("max.connections"), own.int("max.connection.creation.rate")}
	}
	return q
}
