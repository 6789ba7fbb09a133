package cli

import (
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestAnEchoOfTheFirstSignalIsNotASecond(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		signals := make(chan os.Signal, 2)
		signals <- syscall.SIGTERM
		time.AfterFunc(signalEcho, func() { signals <- syscall.SIGINT })
		if got := secondSignal(signals); got != syscall.SIGINT {
			t.Errorf("took %v for the second signal, want the later %v", got, syscall.SIGINT)
		}
	})
}
