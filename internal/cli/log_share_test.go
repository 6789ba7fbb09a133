package cli

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/record"
)

func TestShareStateIsDecoded(t *testing.T) {
	const key, named = "000167 00000000000000000000000000000001 00000002", `group="g" topic-id=AAAAAAAAAAAAAAAAAAAAAQ partition=2`
	topic := segmentTopic("data/__share_group_state-7/00000000000000000000.log")
	for _, c := range []struct{ key, value, want string }{
		{"0000" + key, "", "share-snapshot " + named + " deleted"},
		{
			"0001" + key, "0000 00000001 00000005 0000000000000007 02 0000000000000008 0000000000000009 03 0002 00 00",
			"share-update " + named + " leader-epoch=5 start=7\n    offsets=8-9 state=archiving deliveries=2",
		},
		{"0001" + key, "0000 00000001", "<nil>"},
	} {
		var r record.Record
		if r.Key, _ = hex.DecodeString(strings.ReplaceAll(c.key, " ", "")); c.value != "" {
			r.Value, _ = hex.DecodeString(strings.ReplaceAll(c.value, " ", ""))
		}
		if got := fmt.Sprint(decodeInternalRecord(topic, r)); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
