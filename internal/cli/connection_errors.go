package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// refusal is a broker's error code, with the message that came with it, if any.
type refusal struct {
	code    *kerr.Error
	message string
}

func (r refusal) Unwrap() error { return r.code }

func (r refusal) Error() string {
	text := r.message
	if kind, denied := strings.CutSuffix(r.code.Message, "_AUTHORIZATION_FAILED"); denied && (text == "" || strings.HasSuffix(text, "uthorization failed.")) {
		text = "the ACLs on the " + strings.ToLower(strings.ReplaceAll(kind, "_", " ")) + " do not allow it"
	} else if text == "" {
		text = r.code.Description
	}
	return fmt.Sprintf("%s (%s)", strings.TrimSuffix(text, "."), r.code.Message)
}

// withMessage puts the broker's own words in place of the stock text for a code.
func withMessage(err error, message string) error {
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		return refusal{code, message}
	}
	return err
}

// missingTopicError does not unwrap to UNKNOWN_TOPIC_OR_PARTITION, which clients
// retry: it is a conclusion.
type missingTopicError struct{ topic string }

func (e missingTopicError) Error() string {
	return fmt.Sprintf("topic %q does not exist; 'klamm topic list' shows those that do", e.topic)
}

// topicError says what a broker refused to do to a topic, and why. It returns
// nil if err is nil.
func topicError(verb, topic string, err error, message string) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return missingTopicError{topic}
	default:
		return fmt.Errorf("cannot %s topic %q: %w", verb, topic, withMessage(err, message))
	}
}

// explain words the failure of a whole request. It returns nil if err is nil.
func (c *cluster) explain(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if _, coded := errors.AsType[*kerr.Error](err); coded {
		return withMessage(err, "")
	}
	if unreachable := c.dials.failure(); unreachable != nil {
		return unreachable
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer from the cluster within %s; --timeout sets how long to wait", c.timeout)
	}
	return err
}

// networkCause strips the layers that repeat the address or name a system call.
func networkCause(err error) error {
	if errors.Is(err, context.Canceled) {
		return context.Canceled
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New(dns.Err)
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded) {
		return errors.New("no answer in time")
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		return call.Err
	}
	return err
}

// dialWatcher remembers which advertised addresses are failing. The client
// retries those without telling, so a time-out would otherwise have no cause.
type dialWatcher struct {
	mu     sync.Mutex
	failed map[int32]error // By broker id, until the next success.
}

// OnBrokerConnect implements kgo.HookBrokerConnect.
func (w *dialWatcher) OnBrokerConnect(broker kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	isSeed := broker.NodeID < 0
	if isSeed || errors.Is(err, context.Canceled) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil {
		delete(w.failed, broker.NodeID)
		return
	}
	if w.failed == nil {
		w.failed = map[int32]error{}
	}
	w.failed[broker.NodeID] = fmt.Errorf("cannot reach broker %d at %s: %w; check that it is running and that its advertised.listeners can be reached from here",
		broker.NodeID, net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port))), networkCause(err))
}

// failing lists the brokers whose last dial failed.
func (w *dialWatcher) failing() []int32 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Sorted(maps.Keys(w.failed))
}

// failure describes one failing broker, or returns nil if there is none.
func (w *dialWatcher) failure() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.failed) == 0 {
		return nil
	}
	return w.failed[slices.Min(slices.Collect(maps.Keys(w.failed)))]
}

// refused returns a response's error code with its message, or nil if there is none.
func refused(code int16, message *string) error {
	return withMessage(kerr.ErrorForCode(code), textOf(message))
}

func textOf(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}

// briefCause words the failure of a request that had a short time limit of its own.
func briefCause(err error) string {
	if _, worded := errors.AsType[refusal](err); worded {
		return err.Error()
	}
	return withMessage(networkCause(err), "").Error()
}

// isCanceled tells a signal from a time-out.
func isCanceled(ctx context.Context) bool { return errors.Is(ctx.Err(), context.Canceled) }

// explainControl is explain for a request that needs the active controller.
func (c *cluster) explainControl(err error) error {
	const advice = "'klamm cluster status' shows whether there is an active controller"
	switch _, worded := errors.AsType[refusal](err); {
	case errors.Is(err, kerr.RequestTimedOut), errors.Is(err, kerr.NotController):
		return fmt.Errorf("%s; %s", briefCause(err), advice)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("no answer within %s (--timeout); %s", c.timeout, advice)
	case worded:
		return err
	}
	return c.explain(err)
}
