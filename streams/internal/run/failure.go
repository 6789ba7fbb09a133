package run

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
)

// fatalError would come again in another session.
type fatalError struct{ error }

func (e fatalError) Unwrap() error { return e.error }

func fatal(err error) error {
	if err == nil {
		return nil
	}
	return fatalError{err}
}

// sendError is the producer's, though it comes out of a task.
type sendError struct{ error }

func (e sendError) Unwrap() error { return e.error }

// ofTask classifies an error from a task, whose own are all fatal.
func ofTask(err error) error {
	if failed, ok := errors.AsType[sendError](err); ok {
		return failed
	}
	return fatal(err)
}

// refusals are the cluster's answers that no retry changes.
var refusals = []error{
	kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed, kerr.TransactionalIDAuthorizationFailed,
	kerr.SaslAuthenticationFailed, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState, kerr.UnsupportedVersion,
	kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTimestamp, kerr.UnsupportedCompressionType,
	kerr.InvalidTopicException, kerr.InvalidReplicationFactor, kerr.InvalidPartitions, kerr.InvalidConfig, kerr.PolicyViolation,
	kerr.InvalidSessionTimeout, kerr.InvalidTransactionTimeout, kerr.InconsistentGroupProtocol, kerr.InvalidGroupID,
	kerr.GroupMaxSizeReached, kerr.FencedInstanceID,
}

func isFatal(err error) bool {
	_, marked := errors.AsType[fatalError](err)
	return marked || slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) })
}
