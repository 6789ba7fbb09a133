// Package doctor connects to a cluster as a client would, step by step, and says
// what is wrong and how to mend it.
//
// # Contract
//
//   - It changes nothing, prints nothing, and speaks only Kafka's public protocol
//     and, to the addresses of Config.Metrics, HTTP.
//   - It logs in only where a client would: at the addresses that it is given, and
//     at the advertised address of an unfenced broker that does not deny being that
//     broker. HTTP gets no password, token or client certificate.
//   - It ends within Config.Timeout, and a part that is silent costs only its own step.
//   - Nothing passes unchecked. A check that it lacks the right or the means for is
//     Skipped, and one that fails in any other way is a Problem.
//   - The texts of findings quote brokers, and are not escaped.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-io/klamm/internal/admin"
	"github.com/klamm-io/klamm/internal/auth"
	"github.com/klamm-io/klamm/internal/auth/login"
	"github.com/klamm-io/klamm/internal/config"
)

const (
	// stepsPerRun makes a step so short that several can time out in one run.
	stepsPerRun = 6
	// maxAtOnce is how many addresses are examined at a time.
	maxAtOnce = 32
	// maxNamed is how many partitions or transactions a run names of each kind.
	maxNamed = 5

	mendFirst = "Mend the above, and run this again."
)

// Status says how a check came out.
type Status string

// Only a Problem makes a cluster unhealthy. A Warning is what will become one.
const (
	OK      Status = "ok"
	Skipped Status = "skipped"
	Warning Status = "warning"
	Problem Status = "problem"
)

// Check is a part of the examination.
type Check string

// The checks, in their order.
const (
	Network      Check = "network"
	TLS          Check = "tls"
	Listener     Check = "listener"
	Login        Check = "login"
	Brokers      Check = "brokers"
	Quorum       Check = "quorum"
	Partitions   Check = "partitions"
	Disks        Check = "disks"
	Files        Check = "files"
	Transactions Check = "transactions"
)

// Finding is one thing that a check found.
type Finding struct {
	Check  Check  `json:"check"`
	Status Status `json:"status"`
	Text   string `json:"text"`
	// Remedy says what to do, unless the status is OK.
	Remedy string `json:"remedy,omitempty"`
}

// Config says what to examine.
type Config struct {
	// Brokers are the addresses to contact first, as host:port.
	Brokers []string
	// Client, Env and Login are a client's settings, its surroundings, and what login.New made of both.
	Client config.Client
	Env    auth.Env
	Login  *login.Login
	// Metrics are the http or https URLs of nodes' metrics. MetricsText, if set, is one node's.
	Metrics     []string
	MetricsText io.Reader
	Timeout     time.Duration
	// Flags follow each command that a remedy suggests, so that it reaches the same cluster.
	Flags string
	// Found gets each finding as soon as its check has ended, on the caller's goroutine.
	Found func(Finding)
}

// exam is one run.
type exam struct {
	Config
	step time.Duration

	mu      sync.Mutex
	clients []*kgo.Client
}

// Examine runs every check that it can get to.
func Examine(ctx context.Context, c Config) {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	e := &exam{Config: c, step: min(admin.ReachTimeout, c.Timeout/stepsPerRun)}
	defer func() {
		for _, client := range e.clients {
			client.Close()
		}
	}()
	report := func(findings ...Finding) {
		for _, f := range findings {
			if !admin.IsCanceled(ctx) { // What a signal cuts short is no fault of the cluster.
				c.Found(f)
			}
		}
	}
	contact, findings := e.enter(ctx)
	if report(findings...); contact == nil {
		report(Finding{Brokers, Skipped, "the cluster itself, since no address let this client in", mendFirst})
		report(e.checkFiles(ctx)...)
		return
	}
	reached, findings := e.checkBrokers(ctx, contact)
	report(findings...)
	witness, findings := e.checkQuorum(ctx, contact, reached)
	report(findings...)
	led, findings := e.checkPartitions(ctx, witness, reached)
	report(findings...)
	report(e.checkDisks(ctx, reached)...)
	report(e.checkFiles(ctx)...)
	report(e.checkTransactions(ctx, witness, led)...)
}

// newClient returns a client that lasts until the run ends.
func (e *exam) newClient(address string) (*kgo.Client, error) {
	client, err := kgo.NewClient(append(e.Login.Options(), kgo.SeedBrokers(address), kgo.ClientID("klamm-doctor"), kgo.DisableClientMetrics(),
		kgo.RetryTimeout(e.step), kgo.RetryBackoffFn(func(int) time.Duration { return admin.RetryPause }), kgo.MetadataMinAge(admin.RetryPause))...)
	if err == nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.clients = append(e.clients, client)
	}
	return client, err
}

// command quotes a command line of ours.
func (e *exam) command(format string, args ...any) string {
	return "'klamm " + fmt.Sprintf(format, args...) + e.Flags + "'"
}

// each examines the items side by side, and returns the results in their order.
func each[T, R any](items []T, examine func(T) R) []R {
	results, slots := make([]R, len(items)), make(chan struct{}, maxAtOnce)
	var running sync.WaitGroup
	for i, item := range items {
		slots <- struct{}{}
		running.Go(func() {
			results[i] = examine(item)
			<-slots
		})
	}
	running.Wait()
	return results
}

func passed(check Check, format string, args ...any) Finding {
	return Finding{Check: check, Status: OK, Text: fmt.Sprintf(format, args...)}
}

// orPassed returns the findings, or if there are none, one that says that all is well.
func orPassed(findings []Finding, well Finding) []Finding {
	if len(findings) == 0 {
		return []Finding{well}
	}
	return findings
}

// unchecked reports that a request about what failed. right is what it needs of the ACLs.
func unchecked(check Check, what, right string, err error) Finding {
	if isDenial(err) {
		return Finding{check, Skipped, what + ", which the ACLs do not let you see", "Run this as a user who has " + right + "."}
	}
	return Finding{
		check, Problem, fmt.Sprintf("cannot check %s: %s", what, admin.BriefCause(err)),
		"Mend any problem above first. A large or busy cluster may need a longer --timeout.",
	}
}

func isDenial(err error) bool {
	code, coded := errors.AsType[*kerr.Error](err)
	return coded && strings.HasSuffix(code.Message, "_AUTHORIZATION_FAILED")
}

// some lists the first few names.
func some(names []string) string {
	if len(names) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
	}
	return strings.Join(names, ", ")
}

func hasProblem(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(f Finding) bool { return f.Status == Problem })
}
