// Package kafkaerr pairs a Kafka error code with a message that names the cause.
//
// The package that finds a fault picks the code, since only it knows whether a
// client may retry. The API layer copies both into the reply.
package kafkaerr

import (
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
)

// maxMessageBytes keeps a message that quotes a client's text well inside the
// protocol's 32 KiB limit on strings.
const maxMessageBytes = 2048

type coded struct {
	code  *kerr.Error
	cause error
}

func (e *coded) Error() string   { return e.cause.Error() }
func (e *coded) Unwrap() []error { return []error{e.code, e.cause} }

// New returns an error that matches code under errors.Is and reads as the
// formatted message. The format may wrap another error with %w.
func New(code *kerr.Error, format string, args ...any) error {
	return &coded{code: code, cause: fmt.Errorf(format, args...)}
}

// Code returns the code for a reply: 0 for nil, and UNKNOWN_SERVER_ERROR for an
// error that carries none.
func Code(err error) int16 {
	if err == nil {
		return 0
	}
	if e, ok := errors.AsType[*kerr.Error](err); ok {
		return e.Code
	}
	return kerr.UnknownServerError.Code
}

// Message returns the text for a reply's nullable message field.
func Message(err error) *string {
	if err == nil {
		return nil
	}
	text := err.Error()
	if len(text) > maxMessageBytes {
		text = text[:maxMessageBytes] + "..."
	}
	text = strings.ToValidUTF8(text, "?")
	return &text
}
