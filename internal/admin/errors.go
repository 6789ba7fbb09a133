package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// RefusalError is a broker's error code, with the message that came with it, if any.
type RefusalError struct {
	Code    *kerr.Error
	Message string
}

func (r RefusalError) Unwrap() error { return r.Code }

func (r RefusalError) Error() string {
	text := r.Message
	if kind, denied := strings.CutSuffix(r.Code.Message, "_AUTHORIZATION_FAILED"); denied && (text == "" || strings.HasSuffix(text, "uthorization failed.")) {
		text = "the ACLs on the " + strings.ToLower(strings.ReplaceAll(kind, "_", " ")) + " do not allow it"
	} else if text == "" {
		text = r.Code.Description
	}
	return fmt.Sprintf("%s (%s)", strings.TrimSuffix(text, "."), r.Code.Message)
}

// WithMessage puts the broker's own words in place of the stock text for a code.
func WithMessage(err error, message string) error {
	if code, ok := errors.AsType[*kerr.Error](err); ok {
		return RefusalError{code, message}
	}
	return err
}

// Refused returns a response's error code with its message, or nil if there is none.
func Refused(code int16, message *string) error {
	return WithMessage(kerr.ErrorForCode(code), TextOf(message))
}

// TextOf returns "" for a null string of the protocol.
func TextOf(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}

// Explain words the failure of a whole request. It returns nil if err is nil.
func (c *Cluster) Explain(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	if _, coded := errors.AsType[*kerr.Error](err); coded {
		return WithMessage(err, "")
	}
	if unreachable := c.dials.Failure(); unreachable != nil {
		return unreachable
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer from the cluster within %s%s", c.timeout, c.timeoutAdvice)
	}
	return err
}

// explainCoordinator words the failure of a request to a coordinator that keeps
// its state in topic.
func (c *Cluster) explainCoordinator(topic string, err error, message string) error {
	_, coded := errors.AsType[*kerr.Error](err)
	_, network := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, kerr.CoordinatorNotAvailable):
		return fmt.Errorf("%w; 'klamm topic describe %s' shows whether its partitions have leaders and enough replicas in sync",
			WithMessage(err, message), topic)
	case coded:
		return WithMessage(err, message)
	case network:
		return LostCoordinatorError{c.Explain(err)}
	default:
		return c.Explain(err)
	}
}

// NetworkCause strips the layers that repeat the address or name a system call.
func NetworkCause(err error) error {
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

// BriefCause words the failure of a request that had a short time limit of its own.
func BriefCause(err error) string {
	if _, worded := errors.AsType[RefusalError](err); worded {
		return err.Error()
	}
	return WithMessage(NetworkCause(err), "").Error()
}

// FirstShardError picks the cause out of a request that went to several brokers.
func FirstShardError(err error) error {
	if shards, ok := errors.AsType[*kadm.ShardErrors](err); ok && len(shards.Errs) > 0 {
		return shards.Errs[0].Err
	}
	return err
}

// Unanswered is the reason why a request to several brokers left something out.
func Unanswered(err error) error {
	return cmp.Or(FirstShardError(err), errors.New("the broker's answer leaves it out"))
}
