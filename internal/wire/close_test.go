package wire_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	tn "github.com/klamm-io/klamm/internal/sim/testnode"
)

// A bubble fails its test if a goroutine is left when the test ends.

func TestCloseAnswersRequestsUnderWay(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 2)
		syncs, began := n.HoldSyncs("t"), time.Now()
		idle, halfSent, reader, writer := n.Dial(), n.Dial(), n.Dial(), n.Dial()
		halfSent.SendBytes(claim(1<<20, kmsg.Produce, 5000))
		poll := tn.Fetch("t", tn.From(1, 0))
		poll.MaxWaitMillis = 60_000
		reader.Send(poll)
		writer.Send(tn.Produce("t", 0, -1, tn.Batch("a")))
		synctest.Wait()

		closed := make(chan error, 1)
		go func() { closed <- n.Close() }()
		tn.Code(t, "fetch", reader.Fetched().ErrorCode, nil)
		for _, c := range []*tn.Conn{idle, halfSent, reader} {
			c.ExpectEnd()
		}
		writer.ExpectSilence(time.Second)
		syncs.Release()
		tn.Code(t, "write", writer.Produced().ErrorCode, nil)
		writer.ExpectEnd()
		tn.Equal(t, "error", <-closed, nil)
		tn.Equal(t, "virtual wait", time.Since(began), time.Second)
		tn.Equal(t, "open files", n.Disk.OpenFiles(), 0)
	})
}

func TestCloseGivesUpOnAClientThatDoesNotRead(t *testing.T) {
	tn.Run(t, func(t *testing.T, n *tn.Node) {
		n.Create("t", 1)
		n.Write("t", 0, megabyte)
		n.Dial().Send(tn.Fetch("t", tn.From(0, 0)))
		synctest.Wait()
		began := time.Now()
		n.Stop()
		tn.Equal(t, "virtual wait", time.Since(began), 3*time.Second)
		tn.Equal(t, "open files", n.Disk.OpenFiles(), 0)
	})
}
