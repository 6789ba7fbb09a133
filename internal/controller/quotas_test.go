package controller

import (
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/metadata"
)

func TestAQuotaBelowItsLevelSaysToUpgrade(t *testing.T) {
	records, errs := AlterQuotas{Changes: []QuotaChange{{
		Entity: []metadata.QuotaPart{{Type: "user"}}, Ops: []QuotaOp{{Key: "producer_byte_rate", Value: 1}},
	}}}.Decide(stateWith(t, metadata.LevelRecord(metadata.LevelReplicated)))
	if len(records) > 0 || errs[0] == nil || !strings.Contains(errs[0].Error(), "klamm cluster upgrade") {
		t.Errorf("got %d records and %v", len(records), errs[0])
	}
}
