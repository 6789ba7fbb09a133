package wire

import (
	"context"
	"testing"
	"testing/synctest"
)

// admitted opens connections until one has to wait.
func (p *echoPeer) admitted(port string) (count int) {
	for echo(p.client(port), nil) == nil {
		count++
	}
	return count
}

func TestClientsLeaveConnectionsForOtherNodes(t *testing.T) {
	withEchoPeer(t, 32, func(t *testing.T, p *echoPeer) {
		if got := [3]int{p.admitted("1"), p.admitted("2"), p.admitted("3")}; got != [3]int{28, 2, 2} {
			t.Errorf("clients, brokers and controllers got %v of 32 sockets", got)
		}
	})
	withEchoPeer(t, 1000, func(t *testing.T, p *echoPeer) {
		expect(t, "a controller's call", echo(p.client("3"), nil), nil)
		if got := p.admitted("1"); got != 100 {
			t.Errorf("clients got %d of their 100 connections", got)
		}
		expect(t, "a broker's call past max.connections", echo(p.client("2"), nil), nil)
	})
}

func TestClientsLeaveMemoryForControllers(t *testing.T) {
	withEchoPeer(t, 1000, func(t *testing.T, p *echoPeer) {
		p.before = func(ctx context.Context, req *Request) {
			if !req.Listener.Controller {
				<-ctx.Done()
			}
		}
		hog := make(chan error)
		go func() { hog <- echo(p.client("1"), make([]byte, 2<<20-100)) }()
		synctest.Wait()
		expect(t, "a call larger than clients may make", echo(p.client("3"), make([]byte, 3<<20)), nil)
		expect(t, "the client's call", <-hog, context.DeadlineExceeded)
	})
}
