package link

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafkaerr"
	"github.com/klamm-io/klamm/internal/quorum"
)

type refusingConn struct {
	quorum.Conn
	err error
}

func (c refusingConn) Call(context.Context, []byte) ([]byte, error) {
	resp := new(PrivateResponse)
	Refuse(resp, c.err)
	return nil, decodeError(&resp.tags, resp.code)
}

func TestARefusedNodeSaysWhyOnce(t *testing.T) {
	for err, lines := range map[error]int{
		kafkaerr.New(kerr.ClusterAuthorizationFailed, "User:node is not allowed"): 1,
		kafkaerr.New(kerr.NotController, "User:node is too early"):                1,
		errors.New("User:node sent nonsense"):                                     0,
	} {
		var log strings.Builder
		conn := (&Refusals{Logger: slog.New(slog.NewTextHandler(&log, nil))}).Watch(refusingConn{err: err}, "there:9093")
		for range 3 {
			if _, got := conn.Call(t.Context(), nil); got == nil {
				t.Fatalf("%v was lost", err)
			}
		}
		if text := log.String(); strings.Count(text, "User:node") != lines || strings.Count(text, "super.users") != lines {
			t.Errorf("%v is logged as %q", err, text)
		}
	}
}
