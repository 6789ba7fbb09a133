package wire

import "testing"

func TestRepliesCountTheirBuffersBeforeTheyAreSent(t *testing.T) {
	s := new(Server)
	s.budget.limit = 8 * maxCopiedBytes
	var building []*Reply
	for len(building) < 100 && !s.shortOfReplyMemory() {
		r := newReply(0)
		r.server = s
		r.extend(2 * freeBytes)
		building = append(building, r)
	}
	if len(building) != 5 {
		t.Errorf("%d replies borrowed a buffer, want the 5 that pass half of the limit", len(building))
	}
	for _, r := range building {
		r.Close()
	}
	if left := s.replyBytes.Load(); left != 0 {
		t.Errorf("%d bytes are counted after the replies were closed", left)
	}
}
