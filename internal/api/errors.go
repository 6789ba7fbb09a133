package api

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
)

// maxMessageBytes bounds the messages of one reply, each of which can be far
// longer than the item that it refuses. Later errors have only their codes.
const maxMessageBytes = 256 << 10

// code returns the error code for a reply, and counts it.
func (c *call) code(err error) int16 {
	if err == nil {
		return 0
	}
	code := kafkaerr.Code(err)
	if code == kerr.UnknownServerError.Code {
		c.Logger.Error("a request failed unexpectedly", "api", c.endpoint.name, "err", err)
	}
	c.count(code)
	return code
}

// count is for a code that an owner has put in its answer.
func (c *call) count(code int16) {
	if code != 0 {
		c.metrics.errors.WithLabelValues(c.endpoint.name, kerr.TypedErrorForCode(code).Message).Inc()
	}
}

// explain is code for a reply that also has a message.
func (c *call) explain(err error) (int16, *string) {
	if err == nil || c.messageBytes > maxMessageBytes {
		return c.code(err), nil
	}
	message := kafkaerr.Message(err)
	c.messageBytes += len(*message)
	return c.code(err), message
}
