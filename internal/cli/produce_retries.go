package cli

import (
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

// retryWatcher notes why the client is retrying a write, such as too few
// replicas or a full disk. The client tells only its log.
type retryWatcher struct{ code atomic.Pointer[string] }

// Level implements kgo.Logger.
func (*retryWatcher) Level() kgo.LogLevel { return kgo.LogLevelDebug }

// Log implements kgo.Logger. It looks for "retrying@OFFSET,COUNT(CODE: text)".
func (w *retryWatcher) Log(_ kgo.LogLevel, message string, fields ...any) {
	if message != "produced" {
		return
	}
	_, detail, retrying := strings.Cut(fmt.Sprint(fields...), "retrying@")
	_, detail, _ = strings.Cut(detail, "(")
	if code, _, ok := strings.Cut(detail, ":"); retrying && ok {
		w.code.Store(&code)
	}
}

func (w *retryWatcher) reset() { w.code.Store(nil) }

// latest returns the name of the error code last retried, or "".
func (w *retryWatcher) latest() string {
	if code := w.code.Load(); code != nil {
		return *code
	}
	return ""
}
