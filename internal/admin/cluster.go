// Package admin inspects the cluster, and changes groups, queues and transactions, for the
// commands and the console alike.
//
// It is a client: it speaks only Kafka's public protocol, through the franz-go
// client that it is given, so that client's ACLs decide what it sees and does. It
// prints nothing and keeps no state. A Cluster is safe for concurrent use.
//
// # Time
//
// A call waits out elections and loading coordinators for as long as its context
// lasts, so every context needs a deadline.
//
// # Errors
//
// An error is worded for people, and unwraps to the broker's code where there is
// one. A call about several things gives each its own error, or returns what it
// could find out beside the error that says why that is not all.
package admin

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// defaultTimeout suits someone who waits for a page.
const defaultTimeout = 10 * time.Second

// Cluster is a cluster as one client sees it.
type Cluster struct {
	client  *kgo.Client
	admin   *kadm.Client
	contact kmsg.Requestor
	dials   *DialWatcher
	timeout time.Duration
	// timeoutAdvice ends the error for a time-out.
	timeoutAdvice string
}

// Options are all optional.
type Options struct {
	// Timeout is how long the caller's contexts last, 10 seconds unless set. A call
	// of several steps gives each a share, so that one silent broker costs only its own part.
	Timeout time.Duration
	// TimeoutFlag is the flag that sets Timeout, for errors to name.
	TimeoutFlag string
	// Contact is a broker that is known to answer.
	Contact kmsg.Requestor
	// Dials is a hook of the client. With it, errors name the broker that cannot be reached.
	Dials *DialWatcher
}

// New sends nothing, and leaves closing the client to the caller.
func New(client *kgo.Client, o Options) *Cluster {
	c := &Cluster{
		client: client, admin: kadm.NewClient(client), contact: o.Contact,
		dials: cmp.Or(o.Dials, &DialWatcher{}), timeout: cmp.Or(o.Timeout, defaultTimeout),
	}
	if c.contact == nil {
		c.contact = client
	}
	if o.TimeoutFlag != "" {
		c.timeoutAdvice = "; " + o.TimeoutFlag + " sets how long to wait"
	}
	return c
}
