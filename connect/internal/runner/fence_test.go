package runner

import (
	"io"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestSuperseded(t *testing.T) {
	for name, tc := range map[string]struct {
		now   identity
		state string
		cause error
		want  bool
	}{
		"lost connection":         {identity{1, 5}, "Ongoing", io.EOF, false},
		"lost answer to a commit": {identity{1, 6}, "CompleteCommit", io.EOF, false},
		"time-out":                {identity{1, 6}, "CompleteAbort", kerr.ProducerFenced, false},
		"idle successor":          {identity{1, 6}, "Empty", io.EOF, true},
		"successor's commit":      {identity{1, 6}, "CompleteCommit", kerr.InvalidProducerEpoch, true},
		"busy successor":          {identity{1, 90}, "CompleteAbort", io.EOF, true},
		"successor with a new id": {identity{2, 0}, "Ongoing", kerr.InvalidProducerIDMapping, true},
		"last epoch, answer lost": {identity{2, 0}, "CompleteCommit", io.EOF, false},
	} {
		if got := superseded(identity{1, 5}, tc.now, tc.state, tc.cause); got != tc.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
