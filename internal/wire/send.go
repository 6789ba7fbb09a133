package wire

import (
	"errors"
	"os"
	"time"
)

var errSlowReader = errors.New("reading a large reply slowly while replies hold too much memory")

func (c *conn) send(reply *Reply) error {
	// A reply's size is known only once it exists, so it cannot wait for memory as a request does.
	var held int64
	if memory := reply.memoryBytes(); memory > maxUncountedBytes {
		held = memory
		reply.count(c.server, held)
	}
	defer reply.Close()
	size := reply.seal()
	c.server.metrics.sentBytes.Add(float64(size))
	if c.records != nil {
		return c.sendSealed(reply, size, held)
	}
	sent := 0
	for i := range reply.spans {
		next := &reply.spans[i]
		if err := c.write(reply.Bytes[sent:next.at], held, true); err != nil {
			return err
		}
		if err := c.persist(held, func() (int64, error) { return next.span.WriteTo(c.socket) }); err != nil {
			return err
		}
		sent = next.at
	}
	return c.write(reply.Bytes[sent:], held, false)
}

func (c *conn) write(p []byte, heldBytes int64, more bool) error {
	if p = p[c.quick.offer(p, more):]; len(p) == 0 {
		return nil
	}
	return c.persist(heldBytes, func() (int64, error) {
		n, err := c.socket.Write(p)
		p = p[n:]
		return int64(n), err
	})
}

// persist repeats a write until it is done, or its reader has stalled or is too slow for the memory that it holds.
func (c *conn) persist(heldBytes int64, write func() (int64, error)) error {
	for stalled := time.Duration(0); ; {
		maxStall := c.server.settings().ConnectionMaxStall
		patience := maxStall
		if heldBytes > 0 {
			patience = min(maxStall, pressureInterval)
		}
		if err := c.socket.SetWriteDeadline(deadline(patience)); err != nil {
			return err
		}
		n, err := write()
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		if stalled += patience; n > 0 {
			stalled = 0
		}
		switch {
		case stalled >= maxStall:
			return errStalled
		case heldBytes > 0 && n < duePerInterval(heldBytes) && c.server.replyBytes.Load() > c.server.budget.limit:
			return errSlowReader
		}
	}
}
